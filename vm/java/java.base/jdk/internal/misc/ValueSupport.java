package jdk.internal.misc;

import java.io.Externalizable;
import java.io.InvalidClassException;
import java.io.InvalidObjectException;
import java.io.ObjectStreamClass;
import java.lang.reflect.Field;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;

/** What the class library needs to know of values. The VM adds the calls of these methods as it loads the library. */
public final class ValueSupport {
    private ValueSupport() {}

    public static native boolean isValue(Class<?> type);

    public static native boolean isStrictInit(Field field);

    public static boolean hasIdentity(Object object) {
        return object != null && !isValue(object.getClass());
    }

    public static Object requireIdentity(Object object) {
        if (!hasIdentity(Objects.requireNonNull(object))) {
            throw new IdentityException(object.getClass());
        }
        return object;
    }

    public static Object requireIdentity(Object object, String message) {
        if (!hasIdentity(Objects.requireNonNull(object, message))) {
            throw new IdentityException(message);
        }
        return object;
    }

    public static Object requireIdentity(Object object, Supplier<String> message) {
        if (!hasIdentity(Objects.requireNonNull(object, message))) {
            throw new IdentityException(message == null ? null : message.get());
        }
        return object;
    }

    /** Runs before an object is written, with its {@link ObjectStreamClass}. */
    public static void willSerialize(Object descriptor) throws InvalidClassException {
        refuseStrict(((ObjectStreamClass) descriptor).forClass());
    }

    /** Runs once deserialization has allocated an object. */
    public static void willFill(Object object) throws InvalidClassException {
        if (!(object instanceof Externalizable)) {
            refuseStrict(object.getClass());
            setUnfinished(object, true);
        }
    }

    /** Runs once deserialization has set the object's fields. */
    public static void didFill(Object object) {
        setUnfinished(object, false);
    }

    /** Runs when a stream names an earlier object. A copy of an unfinished value would never be completed. */
    public static void didReferBack(Object object) throws InvalidObjectException {
        if (isUnfinished(object)) {
            String name = object.getClass().getName();
            throw new InvalidObjectException("A value of class ".concat(name).concat(" is reachable from itself"));
        }
    }

    private static void refuseStrict(Class<?> type) throws InvalidClassException {
        if (needsConstructor(type) && !type.isRecord() && !Externalizable.class.isAssignableFrom(type)) {
            throw new InvalidClassException(type.getName(), "only a constructor can make one; use writeReplace");
        }
    }

    /** Whether a class file declares the class as a value class, or gives its instances a strict field. */
    private static native boolean needsConstructor(Class<?> type);

    /** Does nothing unless the object is a value. */
    private static native void setUnfinished(Object object, boolean isUnfinished);

    private static native boolean isUnfinished(Object object);

    /** Runs on the packages of each module of the JDK's image. */
    public static Set<String> addValuePackage(Set<String> packages) {
        if (!packages.contains("java.lang")) {
            return packages;
        }
        Set<String> more = new HashSet<>(packages);
        more.add("jdk.internal.value");
        return Set.copyOf(more);
    }

    /** The class file of one of flatjvm's own classes. */
    public static native byte[] builtInClass(String internalName);

    /** A class file of the JDK, with the members that the VM adds to it. */
    public static native byte[] amend(String internalName, byte[] classFile);

    /** Says that a class which is on no disk is a value class, so that fields of its type are flat. */
    public static native void expectValueClass(String internalName);
}
