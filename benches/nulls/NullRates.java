import flatjvm.ValueClass;

/**
 * Times code that was compiled before it saw a null, at one null in {@code args[0]} values (0 for none), and prints
 * the best nanoseconds per value for nulls that arrive as arguments and as array elements.
 */
public class NullRates {
    static final int VALUES = 1 << 20;
    static final int ROUNDS = 25;

    @ValueClass
    record Point(double x, double y) {}

    
    static double byArgument(Point p, int depth) {
        if (p == null) return depth;
        if (depth == 0) return p.x() * p.y();
        return byArgument(new Point(p.y(), p.x() + 1), depth - 1) + p.x();
    }

    static double arguments(boolean[] isNull, int from, int to) {
        double sum = 0;
        for (int i = from; i < to; i++) sum += byArgument(isNull[i] ? null : new Point(i, 1), 3);
        return sum;
    }

    static double elements(Point[] points, int from, int to) {
        double sum = 0;
        for (int i = from; i < to; i++) sum += points[i] == null ? 1 : points[i].x() * points[i].y();
        return sum;
    }

    interface Part {
        double run(int from, int to);
    }

    static double sink;

    static double bestNanosPerValue(Part part) {
        long best = Long.MAX_VALUE;
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime();
            for (int from = 0; from < VALUES; from += 64) sink += part.run(from, from + 64);
            best = Math.min(best, System.nanoTime() - start);
        }
        return (double) best / VALUES;
    }

    public static void main(String[] args) {
        int period = Integer.parseInt(args[0]);
        boolean[] isNull = new boolean[VALUES];
        Point[] points = new Point[VALUES];
        java.util.Arrays.setAll(points, i -> new Point(i, 1));
        Part[] parts = {(from, to) -> arguments(isNull, from, to), (from, to) -> elements(points, from, to)};
        for (Part part : parts) bestNanosPerValue(part);

        java.util.Random random = new java.util.Random(1);
        for (int start = 0; period > 0 && start + period <= VALUES; start += period) {
            int chosen = start + random.nextInt(period);
            isNull[chosen] = true;
            points[chosen] = null;
        }
        System.out.printf("arguments %.2f ns, elements %.2f ns%n", bestNanosPerValue(parts[0]), bestNanosPerValue(parts[1]));
    }
}
