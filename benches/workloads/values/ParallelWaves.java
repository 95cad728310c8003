import flatjvm.ValueClass;
import java.util.stream.IntStream;

/** Two threads, each rewriting its own array of wide values: the cost of keeping a shared class from tearing. */
public class ParallelWaves {
    static final int SIZE = 4096;
    static final int STEPS = 4_000;

    @ValueClass
    record Complex(double re, double im) {
        Complex plus(Complex o) { return new Complex(re + o.re, im + o.im); }
        Complex times(Complex o) { return new Complex(re * o.re - im * o.im, re * o.im + im * o.re); }
    }

    static long simulate(int seed) {
        Rng rng = new Rng(seed);
        Complex[] wave = new Complex[SIZE];
        for (int i = 0; i < SIZE; i++) wave[i] = new Complex(rng.nextDouble(), rng.nextDouble());
        Complex turn = new Complex(0.3, 0.4);
        for (int step = 0; step < STEPS; step++) {
            for (int i = 0; i < SIZE; i++) wave[i] = wave[i].times(turn).plus(wave[(i + 7) % SIZE].times(turn));
        }
        return Rounds.mixDouble(0, wave[5].re());
    }

    public static void main(String[] args) {
        Rounds.run(args, () -> IntStream.of(1, 2).parallel().mapToLong(ParallelWaves::simulate).sum());
    }

    static final class Rng {
        private long state;

        Rng(long seed) { state = seed; }

        long next() { return (state = state * 6364136223846793005L + 1442695040888963407L) >>> 33; }
        double nextDouble() { return next() / 2147483648.0; }
    }
}
