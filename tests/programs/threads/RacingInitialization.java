import java.net.URL;
import java.net.URLClassLoader;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntSupplier;
import java.util.stream.Stream;

/** Threads that first use a class together: it is initialized once, and none of them sees it half done. */
public class RacingInitialization {
    static class Parent {
        static int runs;

        static {
            Thread.yield();
            runs++;
        }
    }

    static class Table extends Parent {
        static int sum;

        static int read() {
            return sum;
        }

        static void add(int number) {
            sum += number;
        }

        // This makes both methods hot, and so compiled, while the other threads must still wait.
        static {
            for (int i = 0; i < 20_000; i++) add(read() >= 0 ? 1 : 0);
            runs++;
        }
    }

    static class Broken {
        static int value = Integer.parseInt("not a number");
    }

    public static class User implements IntSupplier {
        @Override
        public int getAsInt() {
            int seen = Table.read() + Parent.runs;
            try {
                return Broken.value;
            } catch (ExceptionInInitializerError first) {
                return seen + 1_000_000;
            } catch (NoClassDefFoundError later) {
                return seen;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        URL[] path = {RacingInitialization.class.getProtectionDomain().getCodeSource().getLocation()};
        CyclicBarrier barrier = new CyclicBarrier(4);
        var totals = new java.util.TreeSet<Integer>();
        try (var pool = Executors.newFixedThreadPool(4)) {
            for (int round = 0; round < 40; round++) {
                ClassLoader loader = new URLClassLoader(path, null);
                var users = Stream.generate(() -> pool.submit(() -> {
                    barrier.await();
                    return ((IntSupplier) loader.loadClass(User.class.getName()).getConstructor().newInstance()).getAsInt();
                }));
                int total = 0;
                for (Future<Integer> user : users.limit(4).toList()) total += user.get();
                totals.add(total);
            }
        }
        System.out.println(totals);
    }
}
