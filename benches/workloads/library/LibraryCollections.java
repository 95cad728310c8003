import flatjvm.ValueClass;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Values as elements, keys and entries of the library's collections, where each stays on the heap. */
public class LibraryCollections {
    static final int ORDERS = 200_000;
    static final int PASSES = 6;

    @ValueClass
    record Key(int region, int product) {
        @Override public int hashCode() { return region * 1009 + product; }
    }

    @ValueClass
    record Total(long amount, int count) {
        Total plus(Total o) { return new Total(amount + o.amount, count + o.count); }
    }

    static long round() {
        Rng rng = new Rng(1);
        List<Key> keys = new ArrayList<>();
        for (int i = 0; i < ORDERS; i++) keys.add(new Key(rng.nextInt(40), rng.nextInt(1000)));
        long checksum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            Map<Key, Total> totals = new HashMap<>();
            List<Key> repeated = new ArrayList<>();
            for (Key key : keys) {
                if (totals.merge(key, new Total(rng.nextInt(500), 1), Total::plus).count() > 3) repeated.add(key);
            }
            for (Key key : repeated) {
                Total neighbour = totals.get(new Key(key.region(), key.product() + 1));
                checksum = Rounds.mix(checksum, neighbour == null ? 0 : neighbour.amount());
            }
        }
        return checksum;
    }

    public static void main(String[] args) {
        Rounds.run(args, LibraryCollections::round);
    }

    static final class Rng {
        private long state;

        Rng(long seed) { state = seed; }

        long next() { return (state = state * 6364136223846793005L + 1442695040888963407L) >>> 33; }
        int nextInt(int bound) { return (int) (next() * bound >>> 31); }
    }
}
