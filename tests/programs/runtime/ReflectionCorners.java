import java.io.*;
import java.lang.annotation.*;
import java.lang.classfile.ClassFile;
import java.lang.constant.*;
import java.lang.invoke.*;
import java.lang.reflect.*;
import java.util.*;

/** The corners of reflection and method handles, where the VM words the answer. */
public class ReflectionCorners {
    interface Action {
        Object run() throws Throwable;
    }

    static void show(Action action) {
        try {
            System.out.println(Arrays.deepToString(new Object[] {action.run()}));
        } catch (Throwable e) {
            System.out.println(e.toString().replaceAll("@\\p{XDigit}+", ""));
        }
    }

    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE_USE, ElementType.RECORD_COMPONENT, ElementType.PARAMETER})
    @interface Tag {
        String value() default "\ud800";

        double weight() default 1.5;
    }

    sealed interface Shape permits Dot, Line {
        default String kind() {
            return "shape";
        }
    }

    record Dot(@Tag("x") int x, List<@Tag String> names) implements Shape, Serializable {}

    static final class Line implements Shape {}

    abstract static class Partial implements Runnable {}

    static void arrays() {
        show(() -> Array.getDouble(new char[] {'a'}, 0));
        show(() -> Array.getFloat(new long[] {1L << 40}, 0));
        show(() -> Array.getShort(new char[1], 0));
        show(() -> Array.getInt(new Integer[1], 0));
        show(() -> Array.get(new byte[] {-1}, 0));
        show(() -> Array.get(new int[1], 1));
        show(() -> Array.getLength("text"));
        show(() -> Array.newInstance(void.class, 1));
        show(() -> Array.newInstance(int.class, 2, -1));
        show(() -> Array.newInstance(String[].class, 2, 1));
        show(() -> Array.newInstance(int.class, new int[256]).getClass());
        for (Object value : new Object[] {(byte) -2, 'b', 1.5, "text", null}) {
            for (Object array : new Object[] {new long[1], new CharSequence[1]}) {
                show(() -> {
                    Array.set(array, 0, value);
                    return array;
                });
            }
        }
    }

    static void classes() {
        for (String name : List.of("[[Ljava.lang.String;", "[V", "java/lang/String", "int", "", "[Lno.Such;", "Ljava.lang.String;")) {
            show(() -> Class.forName(name));
            show(() -> Class.forName(name, false, null));
        }
        class Local {}
        for (Class<?> type : List.of(int.class, Dot[][].class, Shape.class, Local.class, new Object() {}.getClass())) {
            show(() -> Arrays.asList(type.getSimpleName(), type.accessFlags(), type.getSuperclass(), type.getNestHost(),
                    type.getDeclaringClass(), type.getEnclosingMethod(), type.getModule().getName(), type.getPackageName()));
            show(() -> new Object[] {type.getInterfaces(), type.getPermittedSubclasses(), type.getRecordComponents()});
        }
        show(() -> Arrays.stream(Dot.class.getNestMembers()).map(Class::getName).sorted().toList());
        show(() -> Dot.class.getRecordComponents()[0].getAnnotations());
        show(() -> Dot.class.getDeclaredField("names").getAnnotatedType());
        show(() -> Dot.class.getDeclaredConstructors()[0].getParameters());
        show(() -> {
            Object bootProxy = Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (proxy, method, rest) -> null);
            return Arrays.stream(Package.getPackages()).map(Package::getName).filter("java.util"::equals).count() + " "
                    + bootProxy.getClass().getClassLoader();
        });
        show(() -> String.class.getPackage() + " " + Object.class.getModule().getDescriptor().name());
    }

    static void handles() {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodType text = MethodType.methodType(String.class), nothing = MethodType.methodType(void.class);
        show(() -> lookup.revealDirect(lookup.findVirtual(Line.class, "kind", text)));
        show(() -> lookup.revealDirect(lookup.findVirtual(Shape.class, "toString", text)));
        show(() -> lookup.revealDirect(lookup.findVirtual(Partial.class, "run", nothing)));
        show(() -> lookup.findVirtual(Line.class, "kind", text).invoke(new Line()));
        show(() -> lookup.findVirtual(int[].class, "clone", MethodType.methodType(Object.class)).invoke(new int[] {4}));
        show(() -> lookup.findVirtual(Line.class, "kind", text).invoke((Line) null));
        show(() -> ((java.util.function.Function<Line, String>) Line::kind).apply(null));
        show(() -> lookup.findStatic(Line.class, "kind", text));
        show(() -> lookup.findVirtual(Line.class, "absent", text));
        show(() -> lookup.findStaticGetter(Dot.class, "x", int.class));
        show(() -> lookup.findSetter(Dot.class, "x", int.class));
        show(() -> lookup.findConstructor(Partial.class, nothing).invoke());
        show(() -> MethodHandle.class.getMethod("invoke", Object[].class).invoke(MethodHandles.zero(int.class), new Object[1]));
        show(() -> {
            var site = new MutableCallSite(MethodHandles.constant(int.class, 1));
            MethodHandle invoker = site.dynamicInvoker();
            int sum = 0;
            for (int call = 0; call < 50_000; call++) {
                if (call == 40_000) site.setTarget(MethodHandles.constant(int.class, 2));
                sum += (int) invoker.invokeExact();
            }
            return sum;
        });
        show(() -> {
            var data = DynamicConstantDesc.ofNamed(ConstantDescs.BSM_CLASS_DATA, "_", ConstantDescs.CD_long);
            byte[] bytes = ClassFile.of().build(ClassDesc.of("Generated"), type -> type.withMethodBody("get",
                    MethodTypeDesc.of(ConstantDescs.CD_long), ClassFile.ACC_STATIC, code -> code.ldc(data).lreturn()));
            var hidden = lookup.defineHiddenClassWithClassData(bytes, 1L << 40, true, MethodHandles.Lookup.ClassOption.NESTMATE);
            Class<?> type = hidden.lookupClass();
            return List.of(type.getName().startsWith("Generated/"), type.getNestHost(), type.getDeclaredMethod("get").invoke(null));
        });
    }

    public static void main(String[] args) {
        arrays();
        classes();
        handles();
        show(() -> {
            var bytes = new ByteArrayOutputStream();
            var dots = new TreeMap<>(Map.of("k", new Dot(1, List.of("a"))));
            new ObjectOutputStream(bytes).writeObject(dots);
            return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
        });
    }
}
