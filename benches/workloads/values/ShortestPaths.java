import flatjvm.ValueClass;

/** Dijkstra's algorithm on a grid: a binary heap of values, and a table in which null means not yet reached. */
public class ShortestPaths {
    static final int SIDE = 700;

    @ValueClass
    record Square(int x, int y) {
        Square step(Square by) { return new Square(x + by.x, y + by.y); }
        boolean isInside() { return x >= 0 && x < SIDE && y >= 0 && y < SIDE; }
        int index() { return y * SIDE + x; }
    }

    @ValueClass
    record Visit(long cost, Square square) {}

    static final Square[] DIRECTIONS = {new Square(1, 0), new Square(0, 1), new Square(-1, 0), new Square(0, -1)};

    static final class Heap {
        private Visit[] visits = new Visit[16];
        private int size;

        void add(Visit visit) {
            if (size == visits.length) visits = java.util.Arrays.copyOf(visits, size * 2);
            int at = size++;
            for (; at > 0 && visits[(at - 1) / 2].cost() > visit.cost(); at = (at - 1) / 2) visits[at] = visits[(at - 1) / 2];
            visits[at] = visit;
        }

        /** The cheapest visit, or null if there is none. */
        Visit poll() {
            if (size == 0) return null;
            Visit first = visits[0], last = visits[--size];
            int at = 0;
            for (int child = 1; child < size; at = child, child = 2 * child + 1) {
                if (child + 1 < size && visits[child + 1].cost() < visits[child].cost()) child++;
                if (visits[child].cost() >= last.cost()) break;
                visits[at] = visits[child];
            }
            visits[at] = last;
            return first;
        }
    }

    static long round(int[] tolls) {
        Visit[] best = new Visit[SIDE * SIDE];
        Heap heap = new Heap();
        heap.add(best[0] = new Visit(0, new Square(0, 0)));
        long checksum = 0;
        for (Visit visit; (visit = heap.poll()) != null; ) {
            if (visit.cost() > best[visit.square().index()].cost()) continue;
            checksum += visit.cost();
            for (Square direction : DIRECTIONS) {
                Square next = visit.square().step(direction);
                if (!next.isInside()) continue;
                long cost = visit.cost() + tolls[next.index()];
                Visit known = best[next.index()];
                if (known != null && known.cost() <= cost) continue;
                best[next.index()] = new Visit(cost, visit.square());
                heap.add(new Visit(cost, next));
            }
        }
        return checksum;
    }

    public static void main(String[] args) {
        Rng rng = new Rng(1);
        int[] tolls = new int[SIDE * SIDE];
        for (int i = 0; i < tolls.length; i++) tolls[i] = 1 + rng.nextInt(100);
        Rounds.run(args, () -> round(tolls));
    }

    static final class Rng {
        private long state;

        Rng(long seed) { state = seed; }

        long next() { return (state = state * 6364136223846793005L + 1442695040888963407L) >>> 33; }
        int nextInt(int bound) { return (int) (next() * bound >>> 31); }
    }
}
