import flatjvm.ValueClass;
import java.util.Arrays;
import java.util.Comparator;

/** The library's sorts and searches, which see a flat array only as {@code Object[]}. */
public class LibrarySort {
    static final int TRADES = 150_000;

    @ValueClass
    record Trade(long time, int price, int size) implements Comparable<Trade> {
        @Override public int compareTo(Trade o) { return Long.compare(time, o.time); }
    }

    static long round() {
        Rng rng = new Rng(1);
        Trade[] trades = new Trade[TRADES];
        for (int i = 0; i < TRADES; i++) trades[i] = new Trade(rng.next(), rng.nextInt(10_000), rng.nextInt(100));
        Trade[] byPrice = trades.clone();
        Arrays.sort(trades);
        Arrays.sort(byPrice, Comparator.comparingInt(Trade::price).thenComparingLong(Trade::time));
        long checksum = 0;
        for (Trade trade : byPrice) checksum = Rounds.mix(checksum, trades[Arrays.binarySearch(trades, trade)].time());
        return checksum;
    }

    public static void main(String[] args) {
        Rounds.run(args, LibrarySort::round);
    }

    static final class Rng {
        private long state;

        Rng(long seed) { state = seed; }

        long next() { return (state = state * 6364136223846793005L + 1442695040888963407L) >>> 33; }
        int nextInt(int bound) { return (int) (next() * bound >>> 31); }
    }
}
