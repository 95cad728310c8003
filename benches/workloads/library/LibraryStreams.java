import flatjvm.ValueClass;
import java.util.Arrays;
import java.util.List;

/** Streams and list views over a flat array. */
public class LibraryStreams {
    static final int SAMPLES = 100_000;
    static final int PASSES = 40;

    @ValueClass
    record Sample(int station, long value) {
        Sample scaled(int by) { return new Sample(station, value * by); }
        Sample plus(Sample o) { return new Sample(Math.max(station, o.station), value + o.value); }
    }

    static long round(Sample[] samples) {
        long checksum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            int parity = pass & 1;
            long total = Arrays.stream(samples).filter(s -> (s.station() & 1) == parity).mapToLong(Sample::value).sum();
            Sample sum = Arrays.stream(samples).map(s -> s.scaled(3)).reduce(new Sample(0, 0), Sample::plus);
            List<Sample> view = Arrays.asList(samples);
            for (Sample sample : view) total += sample.station();
            checksum = Rounds.mix(checksum, total + sum.value() + view.indexOf(samples[SAMPLES - 1 - pass]));
        }
        return checksum;
    }

    public static void main(String[] args) {
        Rng rng = new Rng(1);
        Sample[] samples = new Sample[SAMPLES];
        Arrays.setAll(samples, i -> new Sample(rng.nextInt(1000), rng.next()));
        Rounds.run(args, () -> round(samples));
    }

    static final class Rng {
        private long state;

        Rng(long seed) { state = seed; }

        long next() { return (state = state * 6364136223846793005L + 1442695040888963407L) >>> 33; }
        int nextInt(int bound) { return (int) (next() * bound >>> 31); }
    }
}
