import java.util.SplittableRandom;

/** Keeps about {@code args[0]} megabytes alive and replaces them twice over, amid short-lived garbage. */
public class Pauses {
    record Entry(Entry next, long key, byte[] payload) {}

    static final int CHAIN = 16, BYTES_PER_ENTRY = 72;
    static Object garbage;

    static Entry chain(long key) {
        Entry chain = null;
        for (int i = 0; i < CHAIN; i++) {
            chain = new Entry(chain, key, new byte[32]);
            for (int k = 0; k < 4; k++) garbage = new byte[64];
        }
        return chain;
    }

    public static void main(String[] args) {
        Entry[] table = new Entry[(int) ((Long.parseLong(args[0]) << 20) / (CHAIN * BYTES_PER_ENTRY))];
        for (int i = 0; i < table.length; i++) table[i] = chain(i);
        SplittableRandom random = new SplittableRandom(1);
        for (long n = 0; n < 2L * table.length; n++) table[random.nextInt(table.length)] = chain(n);
    }
}
