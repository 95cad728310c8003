package java.lang;

/** Thrown when an operation that needs identity, such as locking or a weak reference, is given a value. */
public class IdentityException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    public IdentityException() {}

    public IdentityException(Class<?> type) {
        super(type.getName() + " is not an identity class");
    }

    public IdentityException(String message) {
        super(message);
    }

    public IdentityException(Throwable cause) {
        super(cause);
    }

    public IdentityException(String message, Throwable cause) {
        super(message, cause);
    }

    /** Throws if {@code object} is a value. The VM adds a call of this to the constructor of every reference. */
    static native void requireIdentity(Object object);
}
