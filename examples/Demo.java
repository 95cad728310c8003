/** Takes {@link Route#length} through the tiers and back, timing it at each step. */
public class Demo {
    /** Too few passes for anything to be compiled. */
    static final int FEW = 3;

    static final int MANY = 50_000;

    public static void main(String[] args) {
        Route.Point[] points = new Route.Point[256];
        for (int i = 0; i < points.length; i++) points[i] = new Route.Point(3 * i, i * i % 17);

        step("1. Route.length starts in the interpreter, which notes that no point is ever null.", points, FEW);
        step("2. It gets hot and is compiled on that bet.", points, MANY);
        points[100] = null;
        step("3. A null arrives. The interpreter takes over in the middle of the loop.", points, FEW);
        step("4. It gets hot again and is compiled without the bet.", points, MANY);
    }

    static void step(String story, Route.Point[] points, int passes) {
        System.out.println(story);
        long length = 0;
        long fastest = Long.MAX_VALUE;
        for (int pass = 0; pass < passes; pass++) {
            long start = System.nanoTime();
            length = Route.length(points);
            fastest = Math.min(fastest, System.nanoTime() - start);
        }
        System.out.printf(
                "   => %.1f ns per point (fastest of %,d passes; the length is %d)%n%n",
                (double) fastest / points.length, passes, length);
    }
}
