import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;

/**
 * One loop for each loop optimization, in a method named after its pass. Prints how long each takes.
 *
 * <pre>
 * flatjvm examples/Loops.java peel
 * flatjvm -XX:DisablePasses=peel examples/Loops.java peel
 * flatjvm -XX:CompileCommand=print,Loops.peel examples/Loops.java peel
 * </pre>
 */
public class Loops {
    static final int LENGTH = 2000;

    record Scale(int[] offsets, int span, int steps) {}

    /** Seven checks in each pass become one. */
    static void guards(int[] a, int from, int to) {
        for (int i = from; i < to; ) {
            a[i++] = from;
            a[i++] = to;
        }
    }

    /** The rows, their null checks and their lengths are the same in every pass. */
    static void licm(int[][] rows, int target, int source) {
        for (int i = 0; i < LENGTH; i++) rows[target][i] += rows[source][i];
    }

    /** Empty batches come with no settings, so nothing may be checked before the loop is entered. */
    static long peel(int[] samples, Object settings) {
        long sum = 0;
        for (int sample : samples) {
            Scale scale = (Scale) settings;
            sum += (sample + scale.offsets()[1]) * (scale.span() / scale.steps());
        }
        return sum;
    }

    /** The second quotient is the first. */
    static void cse(int[] a, int[] divisors, long[] out) {
        for (int i = 0; i < a.length; i++) {
            out[i] = a[i] / divisors[i];
            out[i] *= a[i] / divisors[i];
        }
    }

    /** Most paths have already divided when the arms join. */
    static long pre(int[] weights, int[] units) {
        long rebates = 0, charges = 0;
        for (int i = 0; i < weights.length; i++) {
            if (i % 8 != 0) rebates += weights[i] / units[i];
            charges += weights[i] / units[i];
        }
        return charges * 3 - rebates;
    }

    /** Which way every pass goes is settled before the loop. */
    static void unswitch(byte[] data, byte[] copy, boolean inPlace) {
        for (int i = 0; i < data.length; i++) {
            if (inPlace) data[i] ^= 0x20;
            else copy[i] = data[i];
        }
    }

    /** Whatever is in a {@code String[]} fits in a {@code CharSequence[]}. */
    static void stores(Object[] from, Object[] to) {
        for (int i = 0; i < from.length; i++) to[i] = from[i];
    }

    /** One division serves all the remainders. */
    static void strength(int[] hashes, int buckets, int[] out) {
        for (int i = 0; i < hashes.length; i++) out[i] = hashes[i] % buckets;
    }

    /** No processor can predict this branch. */
    static int select(int[] a, int[] kept) {
        int count = 0;
        for (int value : a) {
            kept[count & 1023] = value;
            if (value < 0) count++;
        }
        return count;
    }

    /** The collector waits for at most a strip of this. */
    static long polls(int[] a) {
        long sum = 0;
        for (int value : a) sum += value;
        return sum;
    }

    /** Eight cells at a time, each with the same roundings as alone. */
    static void vectorize(double[] from, double[] to) {
        for (int i = 1; i < from.length - 1; i++) to[i] = from[i] + 0.2 * (from[i - 1] - 2 * from[i] + from[i + 1]);
    }

    /** Three of every four passes take the last result from a register. */
    static void unroll(double[] rod) {
        for (int i = 1; i < rod.length - 1; i++) rod[i] = 0.5 * (rod[i - 1] + rod[i + 1]);
    }

    static long sink;

    public static void main(String[] args) {
        Random random = new Random(1);
        int[] a = random.ints(LENGTH).toArray(), small = random.ints(LENGTH, 1, 100).toArray(), out = new int[LENGTH];
        int[] noise = random.ints(100 * LENGTH).toArray(), none = {};
        int[][] rows = {out, a};
        long[] wide = new long[LENGTH];
        byte[] data = new byte[LENGTH], copy = new byte[LENGTH];
        double[] rod = random.doubles(LENGTH).toArray(), next = new double[LENGTH];
        String[] words = new String[LENGTH];
        Arrays.fill(words, "word");
        Object[][] targets = {new CharSequence[LENGTH], new Comparable<?>[LENGTH]};
        Object[][] sources = {words};
        Object[] settings = {new Scale(small, 1000, 7), null, "offline"};

        Map<String, Runnable> loops = new LinkedHashMap<>();
        loops.put("guards", () -> guards(out, small[0] * 2, LENGTH));
        loops.put("licm", () -> licm(rows, 0, 1));
        loops.put("peel", () -> {
            for (Object setting : settings) sink += peel(setting instanceof Scale ? small : none, setting);
        });
        loops.put("cse", () -> cse(a, small, wide));
        loops.put("pre", () -> sink += pre(a, small));
        loops.put("unswitch", () -> unswitch(data, copy, sink++ % 2 == 0));
        loops.put("stores", () -> stores(sources[0], targets[(int) sink++ & 1]));
        loops.put("strength", () -> strength(a, small[1], out));
        loops.put("select", () -> sink += select(noise, out));
        loops.put("polls", () -> sink += polls(a));
        loops.put("vectorize", () -> vectorize(rod, next));
        loops.put("unroll", () -> unroll(rod));
        for (String name : args.length > 0 ? Arrays.asList(args) : loops.keySet()) {
            if (!loops.containsKey(name)) throw new IllegalArgumentException(name + " is not one of " + loops.keySet());
            System.out.printf("%-10s %8d ns%n", name, bestTime(loops.get(name)));
        }
    }

    static long bestTime(Runnable loop) {
        long best = Long.MAX_VALUE;
        for (int batch = 0; batch < 100; batch++) {
            long start = System.nanoTime();
            for (int run = 0; run < 20; run++) loop.run();
            best = Math.min(best, (System.nanoTime() - start) / 20);
        }
        return best;
    }
}
