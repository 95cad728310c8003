import java.lang.reflect.*;
import java.nio.ByteBuffer;
import java.util.*;

/** Drives calls.c, which uses each kind of JNI function. */
public class Calls {
    static class Base {
        String name() {
            return "base";
        }
    }

    static class Box extends Base {
        boolean z; byte b; char c; short s; int i; long j; float f; double d; Object l;
        static double total;
        static String title;

        Box(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object l) {
            this.z = z; this.b = b; this.c = c; this.s = s; this.i = i; this.j = j; this.f = f; this.d = d; this.l = l;
        }

        @Override
        String name() {
            return "box";
        }

        float half() {
            return f / 2;
        }

        @Override
        public String toString() {
            return Arrays.asList(z, b, (int) c, s, i, j, f, d, l, total, title).toString();
        }
    }

    static String many(int a, double b, long c, float d, int e, double f, int g, double h, int i, double j, double k,
            double l, double m, float n, byte o, String p) {
        System.gc();
        return List.of(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p).toString();
    }

    static void fail() {
        throw new IllegalStateException("from Java");
    }

    static void report() {
        Thread self = Thread.currentThread();
        System.out.println("attached: " + self.getName() + " " + self.isDaemon() + " " + self.getThreadGroup().getName());
    }

    static native String[] forward(int a, double b, long c, float d, int e, double f, int g, double h, int i, double j,
            double k, double l, double m, float n, byte o, String p);
    static native Box newBox();
    static native String dispatch(Box box);
    static native byte overloaded(int value);
    static native char overloaded(int[] values, String text);
    static native float règle_spéciale(float value);
    static native int registered(int value);
    static native void unregister();
    static native void missing();
    static native String strings(String text);
    static native Object[] arrays(int[] numbers, double[] reals);
    static native void fault(int which);
    static native String references(Object object);
    static native long churn(int count);
    static native ByteBuffer buffer(ByteBuffer source);
    static native Object[] reflect(Method method, Field field);
    static native Class<?> define(ClassLoader loader, byte[] bytes);
    static native void threads();
    synchronized native boolean locks(Object other);

    static void show(java.util.concurrent.Callable<?> action) {
        try {
            System.out.println(Arrays.deepToString(new Object[] {action.call()}));
        } catch (Throwable e) {
            System.out.println(e);
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("calls");
        show(() -> forward(1, 2.5, -3L << 40, 4.5f, 5, 6, 7, 8, 9, 10, 11, 12, 13, -14.25f, (byte) -15, "last"));
        show(() -> newBox());
        show(() -> dispatch(newBox()));
        show(() -> overloaded(255) + " " + (int) overloaded(new int[3], "") + " " + règle_spéciale(1.5f));
        show(() -> registered(20));
        show(() -> strings("a\0é€\ud83d\ude00").chars().boxed().toList());
        int[] numbers = {1, 2, 3, 4};
        show(() -> new Object[] {arrays(numbers, new double[] {0.5, 1.5}), numbers});
        for (int which = 0; which < 10; which++) {
            int chosen = which;
            show(() -> {
                fault(chosen);
                return "no exception";
            });
        }
        show(() -> references(new Object()));
        show(() -> churn(200_000));
        show(() -> buffer(ByteBuffer.allocateDirect(5).put(0, (byte) 7)).get(1) + " " + buffer(ByteBuffer.allocate(1)));
        show(() -> reflect(Box.class.getDeclaredMethod("half"), Box.class.getDeclaredField("title")));
        byte[] bytes = Calls.class.getResourceAsStream("Calls$Base.class").readAllBytes();
        show(() -> define(new ClassLoader("own", null) {}, bytes).getClassLoader().getName());
        show(() -> new Calls().locks(new Object()));
        threads();
        synchronized (Calls.class) { Calls.class.notify(); }
        unregister();
        show(() -> registered(20));
        show(() -> {
            missing();
            return null;
        });
        show(() -> {
            System.load("/no/such/library.so");
            return null;
        });
    }
}
