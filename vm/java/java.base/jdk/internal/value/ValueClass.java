package jdk.internal.value;

import java.lang.reflect.Array;
import java.lang.reflect.Modifier;
import java.util.Objects;
import jdk.internal.misc.ValueSupport;

/** The array factories that programs for JEP 401's builds use. Whatever its layout, an array's class is {@code V[]}. */
public final class ValueClass {
    private ValueClass() {}

    public static Object[] newNullRestrictedAtomicArray(Class<?> type, int length, Object initial) {
        check(type, length);
        if (Objects.requireNonNull(initial, "Initial value is null").getClass() != type) {
            throw new IllegalArgumentException("The initial value is not of the class ".concat(type.getName()));
        }
        return newNullRestrictedArray(type, length, initial);
    }

    /** It is atomic all the same: nothing tears on flatjvm. */
    public static Object[] newNullRestrictedNonAtomicArray(Class<?> type, int length, Object initial) {
        return newNullRestrictedAtomicArray(type, length, initial);
    }

    public static Object[] newNullableAtomicArray(Class<?> type, int length) {
        check(type, length);
        return (Object[]) Array.newInstance(type, length);
    }

    /** An array that is not flat. */
    public static Object[] newReferenceArray(Class<?> type, int length) {
        check(type, length);
        return newUnflattenedArray(type, length);
    }

    public static native boolean isFlatArray(Object[] array);

    public static native boolean isNullRestrictedArray(Object[] array);

    public static boolean isAtomicArray(Object[] array) {
        Objects.requireNonNull(array);
        return true;
    }

    // Earlier builds declared the three questions of an Object.

    public static boolean isFlatArray(Object object) {
        return Objects.requireNonNull(object) instanceof Object[] array && isFlatArray(array);
    }

    public static boolean isNullRestrictedArray(Object object) {
        return Objects.requireNonNull(object) instanceof Object[] array && isNullRestrictedArray(array);
    }

    public static boolean isAtomicArray(Object object) {
        return object.getClass().isArray();
    }

    private static void check(Class<?> type, int length) {
        if (!ValueSupport.isValue(Objects.requireNonNull(type)) || Modifier.isAbstract(type.getModifiers())) {
            throw new IllegalArgumentException(type.getName().concat(" is not a concrete value class"));
        } else if (length < 0) {
            throw new IllegalArgumentException("The array's length is negative");
        }
    }

    private static native Object[] newNullRestrictedArray(Class<?> type, int length, Object initial);

    private static native Object[] newUnflattenedArray(Class<?> type, int length);
}
