import flatjvm.ValueClass;
import flatjvm.Values;

/** Maps, fills and reductions over flat arrays of several layouts, then again with a null in the way. */
public class FlatLoops {
    static final int LENGTH = 203;

    @ValueClass record Point(int x, int y) {}
    @ValueClass record Complex(double re, double im) {}
    @ValueClass record Pixel(byte red, byte green, short depth) {}
    @ValueClass record Entry(long amount, int day, short kind, boolean open) {}

    static void fill(Point[] to, Point value) {
        for (int i = 0; i < to.length; i++) to[i] = value;
    }

    static void move(Point[] from, Point[] to, int by, int shift) {
        for (int i = 0; i < from.length - shift; i++) {
            Point p = from[i];
            to[i + shift] = new Point(p.y() * by + i, p.x() - by);
        }
    }

    static long sum(Point[] points) {
        long sum = 0;
        for (Point p : points) sum += p.x() * p.y();
        return sum;
    }

    static long sumRestricted(Point[] points) {
        long sum = 0;
        for (Point p : points) sum += p.x() ^ p.y();
        return sum;
    }

    static void moveRestricted(Point[] points, int by) {
        for (int i = points.length - 1; i >= 0; i--) points[i] = new Point(points[i].y() + by, points[i].x() + i);
    }

    static void turn(Complex[] all, double cos, double sin) {
        for (int i = 0; i < all.length; i++) {
            Complex z = all[i];
            all[i] = new Complex(z.re() * cos - z.im() * sin, z.re() * sin + z.im() * cos);
        }
    }

    static void brighten(Pixel[] all, int by) {
        for (int i = 0; i < all.length; i++) {
            Pixel p = all[i];
            all[i] = new Pixel((byte) (p.green() + by), p.red(), (short) (p.depth() - p.red()));
        }
    }

    static long owed(Entry[] all, int since) {
        long sum = 0;
        for (Entry e : all) if (e.open() & e.day() > since) sum += e.amount() * e.kind();
        return sum;
    }

    static void reset(Entry[] all, int from, Entry value) {
        for (int i = from; i < all.length; i++) all[i] = value;
    }

    static long digest(Object[] all) {
        long digest = 0;
        for (Object element : all) digest = digest * 31 + String.valueOf(element).hashCode();
        return digest;
    }

    public static void main(String[] args) {
        Point[] a = new Point[LENGTH], b = new Point[LENGTH];
        Point[] restricted = Values.newNullRestrictedArray(Point.class, LENGTH, new Point(1, 2));
        Complex[] numbers = new Complex[LENGTH];
        Pixel[] pixels = new Pixel[LENGTH];
        Entry[] entries = new Entry[LENGTH];
        for (int i = 0; i < LENGTH; i++) {
            a[i] = new Point(i, -3 * i);
            numbers[i] = new Complex(i, 1.0 / (i + 1));
            pixels[i] = new Pixel((byte) i, (byte) (i * 7), (short) (i * 999));
            entries[i] = new Entry(i * 1_000_000_007L, i % 31, (short) (i % 5 - 2), i % 3 != 0);
        }
        long total = 0;
        for (int round = 0; round < 1000; round++) {
            fill(b, new Point(round, ~round));
            move(a, b, round, round % 3);
            move(b, round % 2 == 0 ? b : a, 3, round % 11);
            moveRestricted(restricted, round);
            turn(numbers, 0.6, 0.8);
            brighten(pixels, round);
            reset(entries, 150 + round % 7, new Entry(round, round % 31, (short) -round, round % 2 == 0));
            total = total * 31 + sum(a) + sum(b) + sumRestricted(restricted) + owed(entries, round % 20);
        }
        System.out.println(total);
        a[117] = null;
        numbers[42] = null;
        pixels[LENGTH - 20] = null;
        for (Runnable step : new Runnable[] {() -> sum(a), () -> move(a, b, 5, 1), () -> turn(numbers, 0, 1), () -> brighten(pixels, 1)}) {
            try {
                step.run();
            } catch (NullPointerException e) {
                System.out.println("null in " + e.getStackTrace()[0].getMethodName());
            }
        }
        for (Object[] all : new Object[][] {a, b, restricted, numbers, pixels, entries}) System.out.println(digest(all));
    }
}
