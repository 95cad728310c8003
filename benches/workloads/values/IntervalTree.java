import flatjvm.ValueClass;

/** Bounds an expression tree by interval arithmetic: values through a virtual call with eight targets. */
public class IntervalTree {
    static final int DEPTH = 9;
    static final int STEPS = 20_000;

    @ValueClass
    record Interval(double low, double high) {
        Interval hull(Interval o) { return new Interval(low < o.low ? low : o.low, high > o.high ? high : o.high); }
        Interval scale(double k) { return new Interval(low * k, high * k); }
    }

    interface Node {
        Interval bound(Interval x, Interval y);
    }

    record X() implements Node {
        public Interval bound(Interval x, Interval y) { return x; }
    }

    record Y() implements Node {
        public Interval bound(Interval x, Interval y) { return y; }
    }

    record Mean(Node a, Node b) implements Node {
        public Interval bound(Interval x, Interval y) {
            Interval p = a.bound(x, y), q = b.bound(x, y);
            return new Interval(p.low() + q.low(), p.high() + q.high()).scale(0.5);
        }
    }

    record Either(Node a, Node b) implements Node {
        public Interval bound(Interval x, Interval y) { return a.bound(x, y).hull(b.bound(x, y)); }
    }

    record Compose(Node outer, Node inner) implements Node {
        public Interval bound(Interval x, Interval y) { return outer.bound(inner.bound(x, y), y); }
    }

    record Negate(Node a) implements Node {
        public Interval bound(Interval x, Interval y) {
            Interval p = a.bound(x, y);
            return new Interval(-p.high(), -p.low());
        }
    }

    record Shift(Node a, double by) implements Node {
        public Interval bound(Interval x, Interval y) { return a.bound(new Interval(x.low() + by, x.high() + by), y); }
    }

    record Swap(Node a) implements Node {
        public Interval bound(Interval x, Interval y) { return a.bound(y.scale(0.9), x); }
    }

    static Node tree(Rng rng, int depth) {
        if (depth == 0) return rng.nextInt(2) == 0 ? new X() : new Y();
        Node a = tree(rng, depth - 1);
        return switch (rng.nextInt(8)) {
            case 0, 1 -> new Mean(a, tree(rng, depth - 1));
            case 2, 3 -> new Either(a, tree(rng, depth - 1));
            case 4 -> new Compose(a, tree(rng, depth - 1));
            case 5 -> new Negate(a);
            case 6 -> new Shift(a, rng.nextInt(100) / 50.0);
            default -> new Swap(a);
        };
    }

    static long round(Node[] trees) {
        long checksum = 0;
        for (int step = 0; step < STEPS; step++) {
            Interval x = new Interval(step, step + 1), y = new Interval(-step, 0.5);
            for (Node tree : trees) checksum = Rounds.mixDouble(checksum, tree.bound(x, y).high());
        }
        return checksum;
    }

    public static void main(String[] args) {
        Rng rng = new Rng(1);
        Node[] trees = {tree(rng, DEPTH), tree(rng, DEPTH), tree(rng, DEPTH), tree(rng, DEPTH)};
        Rounds.run(args, () -> round(trees));
    }

    static final class Rng {
        private long state;

        Rng(long seed) { state = seed; }

        long next() { return (state = state * 6364136223846793005L + 1442695040888963407L) >>> 33; }
        int nextInt(int bound) { return (int) (next() * bound >>> 31); }
    }
}
