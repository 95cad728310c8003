package flatjvm;

import java.lang.reflect.Executable;

/** Lets a test ask which tier runs a method, and move it to the other. Works only on flatjvm. */
public final class Jit {
    private Jit() {}

    /** 2 if a call of the method now runs compiled code, and 1 if it is interpreted. */
    public static native int tier(Executable method);

    /**
     * Compiles the method on the profile that it has so far, and waits for that. False if it cannot be compiled, as
     * under {@code -Xint}.
     */
    public static native boolean compile(Executable method);

    /**
     * Discards the method's compiled code. Its running frames continue in the interpreter. Copies that were inlined
     * into other methods stay. False if it had no code.
     */
    public static native boolean deoptimize(Executable method);
}
