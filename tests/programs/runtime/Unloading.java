import java.lang.invoke.MethodHandles;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.concurrent.SynchronousQueue;
import java.util.function.IntUnaryOperator;

/** A class is unloaded when nothing leads to it, compiled or not, and until then keeps its statics. */
public class Unloading {
    public static class Plugin implements IntUnaryOperator {
        static final int[] TABLE = new int[1 << 20];
        static String name = "plug" + "in".repeat(2);

        @Override
        public int applyAsInt(int x) {
            IntUnaryOperator count = i -> TABLE[i & 7]++;
            return count.applyAsInt(x) + (name + x).length();
        }

        public static Object make(String kind) throws Exception {
            return switch (kind) {
                case "instance" -> new Plugin();
                case "array" -> new Plugin[0][0];
                case "exception" -> new IllegalStateException();
                case "handle" -> MethodHandles.lookup().findStaticGetter(Plugin.class, "name", String.class);
                default -> Plugin.class;
            };
        }

        public static void block(SynchronousQueue<String> queue) throws InterruptedException {
            queue.put("running");
            queue.put(name);
        }
    }

    public static class Plain implements IntUnaryOperator {
        static int[] calls = {0};

        @Override
        public int applyAsInt(int x) {
            return calls[0]++;
        }
    }

    static Object held;

    static Class<?> load() throws Exception {
        URL[] path = {Unloading.class.getProtectionDomain().getCodeSource().getLocation()};
        return new URLClassLoader(path, null).loadClass("Unloading$Plugin");
    }

    static int heat(Class<?> type) throws Exception {
        var operator = (IntUnaryOperator) type.getConstructor().newInstance();
        int sum = 0;
        for (int i = 0; i < 20_000; i++) sum += operator.applyAsInt(i);
        return sum;
    }

    static WeakReference<Class<?>> use(Class<?> type, String kind) throws Exception {
        heat(type);
        if (kind != null) held = type.getMethod("make", String.class).invoke(null, kind);
        return new WeakReference<>(type);
    }

    /** A compilation or a reference handler may hold a class for a while. */
    static boolean dies(WeakReference<?> reference, int attempts) throws InterruptedException {
        for (int i = 0; i < attempts && !reference.refersTo(null); i++) {
            System.gc();
            Thread.sleep(i);
        }
        return reference.refersTo(null);
    }

    public static void main(String[] args) throws Exception {
        for (String kind : new String[] {"instance", "array", "exception", "handle", "mirror"}) {
            var type = use(load(), kind);
            System.out.print(kind + ": " + dies(type, 3) + " " + heat(type.get()));
            held = null;
            System.out.println(" " + dies(type, 200));
        }

        byte[] bytes = Unloading.class.getResourceAsStream("Unloading$Plain.class").readAllBytes();
        var lookup = MethodHandles.lookup();
        var strong = MethodHandles.Lookup.ClassOption.STRONG;
        System.out.println("hidden: " + dies(use(lookup.defineHiddenClass(bytes, true).lookupClass(), null), 200));
        System.out.println("strong: " + dies(use(lookup.defineHiddenClass(bytes, true, strong).lookupClass(), null), 3));

        var queue = new SynchronousQueue<String>();
        Thread.ofPlatform().start(() -> {
            try {
                load().getMethod("block", SynchronousQueue.class).invoke(null, queue);
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        });
        System.out.println(queue.take());
        System.gc();
        System.out.println(queue.take());
    }
}
