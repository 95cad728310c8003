import flatjvm.ValueClass;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicInteger;

/** Wide values stay whole while writers keep to their own parts of an array, swap parts, and then all meet. */
public class Zones {
    @ValueClass
    record Wide(long a, long b, long c) {
        static Wide of(long n) { return new Wide(n, ~n, n * 3); }

        boolean isWhole() { return b == ~a && c == a * 3; }
    }

    static final int THREADS = 3, PART = 2000, PHASES = 12;
    static final Wide[] CELLS = new Wide[THREADS * PART];
    static final AtomicInteger TORN = new AtomicInteger();

    static void work(int thread, int phase) {
        boolean meets = phase >= PHASES - 4;
        int start = meets ? 0 : (thread + phase) % THREADS * PART;
        for (int n = 0; n < 60_000; n++) {
            CELLS[start + n % (meets ? 3 : PART)] = Wide.of((long) n * THREADS + thread);
            Wide seen = CELLS[meets ? n % 2 : n * 7 % CELLS.length];
            if (seen != null && !seen.isWhole()) TORN.incrementAndGet();
            if (n % 5000 == 0) System.arraycopy(CELLS, PART, CELLS, start, 400);
        }
    }

    public static void main(String[] args) throws Exception {
        CyclicBarrier barrier = new CyclicBarrier(THREADS);
        Thread[] threads = new Thread[THREADS];
        for (int i = 0; i < THREADS; i++) {
            int thread = i;
            threads[i] = Thread.ofPlatform().start(() -> {
                try {
                    for (int phase = 0; phase < PHASES; phase++) {
                        work(thread, phase);
                        if (barrier.await() == 0 && phase % 5 == 4) System.gc();
                    }
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
            });
        }
        for (Thread thread : threads) thread.join();
        int whole = 0;
        for (Wide cell : CELLS) whole += cell != null && cell.isWhole() ? 1 : 0;
        System.out.println("torn " + TORN + ", whole " + whole);
    }
}
