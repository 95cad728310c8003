import flatjvm.ValueClass;
import java.util.Arrays;

/** One generic segment tree for three value classes: erased code whose profile mixes them all. */
public class RangeQueries {
    static final int SIZE = 1 << 14;
    static final int UPDATES = 100_000;

    interface Monoid<T> {
        T zero();

        T add(T a, T b);
    }

    @ValueClass record Span(int min, int max) {}
    @ValueClass record Mean(long count, double sum) {}
    @ValueClass record Affine(long factor, long offset) {}

    static final class Spans implements Monoid<Span> {
        @Override public Span zero() { return new Span(Integer.MAX_VALUE, Integer.MIN_VALUE); }
        @Override public Span add(Span a, Span b) { return new Span(Math.min(a.min, b.min), Math.max(a.max, b.max)); }
    }

    static final class Means implements Monoid<Mean> {
        @Override public Mean zero() { return new Mean(0, 0); }
        @Override public Mean add(Mean a, Mean b) { return new Mean(a.count + b.count, a.sum + b.sum); }
    }

    static final class Maps implements Monoid<Affine> {
        @Override public Affine zero() { return new Affine(1, 0); }
        @Override public Affine add(Affine f, Affine g) {
            return new Affine(f.factor * g.factor, f.offset * g.factor + g.offset);
        }
    }

    static final class Tree<T> {
        private final T[] nodes;
        private final Monoid<T> monoid;

        Tree(T[] nodes, Monoid<T> monoid) {
            this.nodes = nodes;
            this.monoid = monoid;
            Arrays.fill(nodes, monoid.zero());
        }

        void set(int index, T value) {
            nodes[index += SIZE] = value;
            while ((index >>= 1) > 0) nodes[index] = monoid.add(nodes[2 * index], nodes[2 * index + 1]);
        }

        T query(int from, int to) {
            T left = monoid.zero(), right = monoid.zero();
            for (from += SIZE, to += SIZE; from < to; from >>= 1, to >>= 1) {
                if ((from & 1) == 1) left = monoid.add(left, nodes[from++]);
                if ((to & 1) == 1) right = monoid.add(nodes[--to], right);
            }
            return monoid.add(left, right);
        }
    }

    static long round() {
        Rng rng = new Rng(1);
        var spans = new Tree<>(new Span[2 * SIZE], new Spans());
        var means = new Tree<>(new Mean[2 * SIZE], new Means());
        var maps = new Tree<>(new Affine[2 * SIZE], new Maps());
        long checksum = 0;
        for (int i = 0; i < UPDATES; i++) {
            int index = rng.nextInt(SIZE), value = rng.nextInt(1000);
            int from = rng.nextInt(SIZE / 2), to = from + rng.nextInt(SIZE / 2);
            spans.set(index, new Span(value, value));
            means.set(index, new Mean(1, value));
            maps.set(index, new Affine(value | 1, index));
            long found = spans.query(from, to).max() + means.query(from, to).count() + maps.query(from, to).offset();
            checksum = Rounds.mix(checksum, found);
        }
        return checksum;
    }

    public static void main(String[] args) {
        Rounds.run(args, RangeQueries::round);
    }

    static final class Rng {
        private long state;

        Rng(long seed) { state = seed; }

        long next() { return (state = state * 6364136223846793005L + 1442695040888963407L) >>> 33; }
        int nextInt(int bound) { return (int) (next() * bound >>> 31); }
    }
}
