package jdk.internal.reflect;

import java.lang.classfile.ClassFile;
import java.lang.reflect.AccessFlag;
import java.lang.reflect.AccessFlag.Location;
import java.lang.reflect.ClassFileFormatVersion;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import jdk.internal.misc.Unsafe;
import jdk.internal.misc.VM;

/** The access flags of JEP 401 and 539. Under {@code --enable-preview} the VM adds the calls of these methods. */
public final class ValueAccessFlags {
    private static final int IDENTITY = 0x20;
    private static final int STRICT_INIT = 0x800;

    private ValueAccessFlags() {}

    /** Runs as {@link AccessFlag} is initialized. The new constants come last, so the others keep their ordinals. */
    public static AccessFlag[] addConstants(AccessFlag[] known) throws ReflectiveOperationException {
        AccessFlag[] all = Arrays.copyOf(known, known.length + 2);
        define(all, known.length, "IDENTITY", IDENTITY, Set.of(Location.CLASS, Location.INNER_CLASS));
        define(all, known.length + 1, "STRICT_INIT", STRICT_INIT, Set.of(Location.FIELD));
        return all;
    }

    /** Reflection refuses to construct an enum, and method handles are built with this very class. */
    private static void define(AccessFlag[] all, int ordinal, String name, int mask, Set<Location> locations)
            throws ReflectiveOperationException {
        Unsafe unsafe = Unsafe.getUnsafe();
        AccessFlag flag = (AccessFlag) unsafe.allocateInstance(AccessFlag.class);
        unsafe.putReference(flag, unsafe.objectFieldOffset(Enum.class, "name"), name);
        unsafe.putInt(flag, unsafe.objectFieldOffset(Enum.class, "ordinal"), ordinal);
        unsafe.putInt(flag, unsafe.objectFieldOffset(AccessFlag.class, "mask"), mask);
        unsafe.putReference(flag, unsafe.objectFieldOffset(AccessFlag.class, "locations"), locations);
        Object inNoRelease = List.of(Map.entry(ClassFileFormatVersion.latest(), Set.of()));
        unsafe.putReference(flag, unsafe.objectFieldOffset(AccessFlag.class, "historicalLocations"), inNoRelease);
        Field constant = AccessFlag.class.getDeclaredField(name);
        unsafe.putReference(unsafe.staticFieldBase(constant), unsafe.staticFieldOffset(constant), flag);
        all[ordinal] = flag;
    }

    /** The flags of {@code type}, or of one of its fields, in the order of their masks. */
    public static Set<AccessFlag> parseAccessFlags(ReflectionFactory factory, int mask, Location where, Class<?> type) {
        AccessFlag added = AccessFlag.valueOf(where == Location.FIELD ? "STRICT_INIT" : "IDENTITY");
        int modifiers = where == Location.FIELD ? mask : type.getModifiers();
        Set<AccessFlag> flags = new LinkedHashSet<>(factory.parseAccessFlags(mask & (added.mask() - 1), where, type));
        if ((modifiers & added.mask()) != 0) {
            flags.add(added);
        }
        flags.addAll(factory.parseAccessFlags(mask & -(added.mask() << 1), where, type));
        return Collections.unmodifiableSet(flags);
    }

    /** The library asserts this of a loaded class whose flags it parses. */
    public static boolean isSupportedClassFileVersion(int major, int minor) {
        return minor == ClassFile.PREVIEW_MINOR_VERSION || VM.isSupportedClassFileVersion(major, minor);
    }

    /** A field's modifiers as source spells them. The library would take {@code STRICT_INIT} for {@code strictfp}. */
    public static String toString(int modifiers) {
        return Modifier.toString(modifiers & ~STRICT_INIT);
    }
}
