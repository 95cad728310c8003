import java.net.URL;
import java.net.URLClassLoader;
import java.util.function.IntSupplier;

/** A new subclass invalidates code while other threads run it, in loops and deep in calls. */
public class RacingInvalidation {
    public static class Scenario implements IntSupplier {
        static class Base {
            final int id;

            Base(int id) { this.id = id; }

            int id() { return 0; }
        }

        static class Late extends Base {
            Late() { super(1); }

            @Override int id() { return 1; }

            static Object make() { return new Late(); }
        }

        volatile Base current = new Base(0);
        volatile int passes;
        final int[] wrong = new int[3];

        int error(int depth) {
            int[] local = {depth};
            int below = depth == 0 ? 0 : error(depth - 1);
            Base base = current;
            return below + (base.id() ^ base.id) + local[0] - depth;
        }

        void spin(int worker) {
            int errors = 0;
            for (int left = 2000; left > 0; left -= current.id) {
                Base base = current;
                errors += (base.id() ^ base.id) + error(worker * 3);
                if (worker == 0) passes++;
            }
            wrong[worker] = errors;
        }

        @Override
        public int getAsInt() {
            Thread[] workers = new Thread[wrong.length];
            java.util.Arrays.setAll(workers, worker -> Thread.ofPlatform().start(() -> spin(worker)));
            while (passes < 60_000) Thread.yield();
            current = (Base) Late.make();
            try {
                for (Thread worker : workers) worker.join();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            return java.util.Arrays.stream(wrong).sum();
        }
    }

    public static void main(String[] args) throws Exception {
        URL[] path = {RacingInvalidation.class.getProtectionDomain().getCodeSource().getLocation()};
        int wrong = 0;
        for (int round = 0; round < 12; round++) {
            Class<?> scenario = new URLClassLoader(path, null).loadClass(Scenario.class.getName());
            wrong += ((IntSupplier) scenario.getConstructor().newInstance()).getAsInt();
        }
        System.out.println("wrong targets: " + wrong);
    }
}
