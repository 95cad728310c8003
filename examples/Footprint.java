import flatjvm.ValueClass;
import flatjvm.Values;
import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.function.IntFunction;

/** Measures the heap that an array takes for each of its elements, all of them distinct. Runs on any JVM. */
public class Footprint {
    @ValueClass record Id(int id) {}
    @ValueClass record Rgb(byte r, byte g, byte b) {}
    @ValueClass record Point(int x, int y) {}
    @ValueClass record Money(long cents, String currency) {}
    @ValueClass record Complex(double re, double im) {}
    @ValueClass record Segment(Point from, Point to) {}
    @ValueClass record Vec3(double x, double y, double z) {}
    @ValueClass record Line(long a, long b, long c, long d, long e, long f, long g, long h) {}

    private static final int LENGTH = 400_000;

    private static long used() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }

    private static long bytesEach(IntFunction<Object[]> allocate, IntFunction<?> element) {
        long before = used();
        Object[] array = allocate.apply(LENGTH);
        Arrays.setAll(array, element);
        long after = used();
        Reference.reachabilityFence(array);
        return Math.round((after - before) / (double) LENGTH);
    }

    private static <T> void measure(Class<T> type, int payload, IntFunction<T> element) {
        long nullable = bytesEach(length -> (Object[]) Array.newInstance(type, length), element);
        long restricted = bytesEach(length -> Values.newNullRestrictedArray(type, length, element.apply(0)), element);
        System.out.printf("%-10s %7d %8d %15d%n", type.getSimpleName(), payload, nullable, restricted);
    }

    public static void main(String[] args) {
        System.out.println("class      payload nullable null-restricted");
        measure(Rgb.class, 3, i -> new Rgb((byte) i, (byte) 1, (byte) 2));
        measure(Id.class, 4, Id::new);
        measure(Point.class, 8, i -> new Point(i, i));
        measure(Money.class, 12, i -> new Money(i, "EUR"));
        measure(Complex.class, 16, i -> new Complex(i, i));
        measure(Segment.class, 18, i -> new Segment(new Point(i, 0), new Point(0, i)));
        measure(Vec3.class, 24, i -> new Vec3(i, i, i));
        measure(Line.class, 64, i -> new Line(i, i, i, i, i, i, i, i));
    }
}
