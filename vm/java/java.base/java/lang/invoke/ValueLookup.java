package java.lang.invoke;

import java.lang.classfile.ClassFile;
import java.lang.invoke.VarHandle.AccessMode;
import java.lang.invoke.VarHandle.AccessType;
import java.util.function.BiFunction;
import jdk.internal.misc.Unsafe;

/** Teaches {@link MethodHandles.Lookup} of JEP 401 class files. The VM sends its calls of these names here. */
final class ValueLookup {
    private static final int MAJOR_VERSION_OFFSET = 6;

    private ValueLookup() {}

    /** The library reads only the name and the flags, so it is shown a copy whose version it knows. */
    static String validateAndFindInternalName(byte[] classFile, String packageName) {
        byte[] shown = classFile;
        if (hasValueFeatures(classFile)) {
            shown = classFile.clone();
            shown[MAJOR_VERSION_OFFSET + 1] = (byte) ClassFile.latestMajorVersion();
        }
        return MethodHandles.Lookup.validateAndFindInternalName(shown, packageName);
    }

    static VarHandle makeFieldHandle(MemberName field, Class<?> owner, boolean mayWriteFinal) {
        VarHandle handle = VarHandles.makeFieldHandle(field, owner, mayWriteFinal);
        boolean isStrictStatic = field.isStatic() && (field.getModifiers() & ClassFile.ACC_STRICT) != 0;
        if (isStrictStatic && Unsafe.getUnsafe().shouldBeInitialized(field.getDeclaringClass())) {
            return new IndirectVarHandle(handle, handle.varType(), new Class<?>[0], new StrictStatic(field));
        }
        return handle;
    }

    /** Puts a check before each access of a strict static field, which is idle once its class is initialized. */
    private static final class StrictStatic implements BiFunction<AccessMode, MethodHandle, MethodHandle> {
        private final MemberName field;
        private boolean isSettled;

        StrictStatic(MemberName field) {
            this.field = field;
        }

        @Override
        public MethodHandle apply(AccessMode mode, MethodHandle access) {
            try {
                MethodType type = MethodType.methodType(void.class, boolean.class);
                MethodHandle check = MethodHandles.Lookup.IMPL_LOOKUP.findVirtual(StrictStatic.class, "check", type);
                // An update reads first, and its field is not final, so the read is all that can be wrong with it.
                return MethodHandles.foldArguments(
                        access, MethodHandles.insertArguments(check, 0, this, mode.at == AccessType.SET));
            } catch (ReflectiveOperationException e) {
                throw new InternalError(e);
            }
        }

        void check(boolean isStore) {
            if (!isSettled) {
                isSettled = noteAccess(field, isStore);
            }
        }
    }

    /** Runs before a direct method handle uses a member of a class that is still being initialized. */
    static void willUseEarly(Object handle) {
        MemberName member = ((DirectMethodHandle) handle).member;
        if (member.isField()) {
            noteAccess(member, member.isSetter());
        }
    }

    private static native boolean hasValueFeatures(byte[] classFile);

    /** Throws if the access breaks the rules for strict static fields. Says whether the class is initialized. */
    private static native boolean noteAccess(MemberName staticField, boolean isStore);
}
