import flatjvm.ValueClass;

/** Moves and measures shapes: the cases of a sealed interface, made and taken apart by pattern matching. */
public class MovingShapes {
    static final int SHAPES = 2_000;
    static final int STEPS = 8_000;

    @ValueClass
    record Point(double x, double y) {
        Point plus(Point o) { return new Point(x + o.x, y + o.y); }
        Point minus(Point o) { return new Point(x - o.x, y - o.y); }
        double cross(Point o) { return x * o.y - y * o.x; }
    }

    sealed interface Shape {}
    @ValueClass record Circle(Point center, double radius) implements Shape {}
    @ValueClass record Box(Point low, Point high) implements Shape {}
    @ValueClass record Triangle(Point a, Point b, Point c) implements Shape {}

    static double area(Shape shape) {
        return switch (shape) {
            case Circle(Point center, double radius) -> Math.PI * radius * radius;
            case Box(Point low, Point high) -> Math.abs((high.x - low.x) * (high.y - low.y));
            case Triangle(Point a, Point b, Point c) -> Math.abs(b.minus(a).cross(c.minus(a))) / 2;
        };
    }

    static Shape move(Shape shape, Point by) {
        return switch (shape) {
            case Circle circle -> new Circle(circle.center.plus(by), circle.radius);
            case Box box -> new Box(box.low.plus(by), box.high.plus(by));
            case Triangle triangle -> new Triangle(triangle.a.plus(by), triangle.b.plus(by), triangle.c.plus(by));
        };
    }

    static Point randomPoint(Rng rng) {
        return new Point(rng.nextDouble(), rng.nextDouble());
    }

    static long round() {
        Rng rng = new Rng(1);
        Shape[] shapes = new Shape[SHAPES];
        for (int i = 0; i < SHAPES; i++) {
            shapes[i] = switch (rng.nextInt(3)) {
                case 0 -> new Circle(randomPoint(rng), rng.nextDouble());
                case 1 -> new Box(randomPoint(rng), randomPoint(rng));
                default -> new Triangle(randomPoint(rng), randomPoint(rng), randomPoint(rng));
            };
        }
        double total = 0;
        for (int step = 0; step < STEPS; step++) {
            Point by = randomPoint(rng);
            for (int i = 0; i < SHAPES; i++) {
                total += area(move(shapes[i], by));
                if ((i + step) % 8 == 0) shapes[i] = move(shapes[i], by);
            }
        }
        return Rounds.mixDouble(0, total);
    }

    public static void main(String[] args) {
        Rounds.run(args, MovingShapes::round);
    }

    static final class Rng {
        private long state;

        Rng(long seed) { state = seed; }

        long next() { return (state = state * 6364136223846793005L + 1442695040888963407L) >>> 33; }
        int nextInt(int bound) { return (int) (next() * bound >>> 31); }
        double nextDouble() { return next() / 2147483648.0; }
    }
}
