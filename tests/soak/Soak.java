import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.function.IntUnaryOperator;
import java.util.function.ToLongFunction;

/**
 * Keeps loading classes, compiling, deoptimizing and starting threads, and prints its memory ten times on the way.
 * Fails if a result is wrong, or if it needs more memory towards the end than it ever did in the first half.
 *
 * <p>Give it {@code rounds N}, or {@code seconds N}. A run of seconds rests for twice as long as it works.
 */
public class Soak {
    static final int REPORTS = 10, CALLS = 1500, THREADS = 2;
    /** What the allocator and the library's caches may still add in the second half. */
    static final long SPARE_RESIDENT_KB = 6 << 10, SPARE_METADATA_KB = 256, SPARE_CLASSES = 300;

    /** Each round renames the classes and methods that have these digits, so no name comes twice. */
    static final String SERIAL = "00000000";

    public abstract static class Task implements IntUnaryOperator {
        public abstract Throwable fail();
    }

    public interface Service00000000 {
        int serve00000000(int x);
    }

    @flatjvm.ValueClass
    public record Pair00000000(long left, long right) {}

    public static class Plugin00000000 extends Task implements Service00000000 {
        static final MutableCallSite SITE = new MutableCallSite(MethodHandles.identity(int.class));
        static final MethodHandle CALL = SITE.dynamicInvoker();
        static long calls;
        final Pair00000000[] pairs = new Pair00000000[4];
        final IntUnaryOperator lambda = x -> x + pairs.length;
        final Service00000000 proxy = (Service00000000) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {Service00000000.class}, (self, method, all) -> all[0]);

        Pair00000000 swap(Pair00000000 pair) {
            return new Pair00000000(pair.right(), pair.left());
        }

        @Override
        public int serve00000000(int x) {
            pairs[x & 3] = swap(new Pair00000000(x, calls++));
            // Compiled code has not seen the last case, and deoptimizes.
            return switch (x / (CALLS - 10)) {
                case 0 -> (int) pairs[x & 3].right();
                default -> proxy.serve00000000(x);
            };
        }

        @Override
        public int applyAsInt(int x) {
            if (x == CALLS - 5) SITE.setTarget(MethodHandles.dropArguments(MethodHandles.identity(int.class), 1));
            try {
                return lambda.applyAsInt(serve00000000((int) CALL.invokeExact(x))) - pairs.length;
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        }

        @Override
        public Throwable fail() {
            return new IllegalStateException();
        }
    }

    public static class Hidden00000000 implements IntUnaryOperator {
        static int same00000000(int x) {
            return ("#" + x).isEmpty() ? 0 : x;
        }

        @Override
        public int applyAsInt(int x) {
            return same00000000(x);
        }
    }

    static byte[] renamed(String name, String serial) {
        try (InputStream in = Soak.class.getResourceAsStream(name.replace(serial, SERIAL) + ".class")) {
            String text = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
            return text.replace(SERIAL, serial).getBytes(StandardCharsets.ISO_8859_1);
        } catch (IOException e) {
            throw new AssertionError(e);
        }
    }

    static final class Loader extends ClassLoader {
        final String serial;

        Loader(String serial) {
            this.serial = serial;
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolves) throws ClassNotFoundException {
            if (!name.endsWith(serial)) return super.loadClass(name, resolves);
            Class<?> known = findLoadedClass(name);
            if (known != null) return known;
            byte[] bytes = renamed(name, serial);
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    static void check(boolean holds, String what) {
        if (!holds) throw new AssertionError(what);
    }

    /** Outlives every class that it profiles and inlines. */
    static void drive(Object operator) {
        for (int x = 0; x < CALLS; x++) check(((IntUnaryOperator) operator).applyAsInt(x) == x, "a wrong result");
    }

    /** All that is left of a round's classes is the stack trace of this. */
    record Relic(String serial, Throwable failure) {}

    static Relic round(int number) throws Throwable {
        String serial = Integer.toString(10_000_000 + number);
        var task = (Task) new Loader(serial).loadClass("Soak$Plugin" + serial).getConstructor().newInstance();
        drive(task);

        var hidden = MethodHandles.lookup().defineHiddenClass(renamed("Soak$Hidden" + serial, serial), true);
        drive(hidden.findConstructor(hidden.lookupClass(), MethodType.methodType(void.class)).invoke());
        var type = MethodType.methodType(int.class, int.class);
        MethodHandle same = hidden.findStatic(hidden.lookupClass(), "same" + serial, type);
        // A handle that is called often gets a class of its own.
        for (int x = 0; x < CALLS; x++) check((int) same.invokeExact(x) == x, "a wrong result from a handle");
        return new Relic(serial, task.fail());
    }

    record Level(long residentKb, long metadataKb, long classes) {
        static Level now() throws IOException {
            System.gc();
            String line = Files.readAllLines(Path.of("/proc/self/status")).stream()
                    .filter(it -> it.startsWith("VmRSS")).findFirst().orElseThrow();
            long metadata = ManagementFactory.getMemoryPoolMXBeans().stream()
                    .filter(pool -> pool.getType() == MemoryType.NON_HEAP).mapToLong(pool -> pool.getUsage().getUsed()).sum();
            long classes = ManagementFactory.getClassLoadingMXBean().getLoadedClassCount();
            return new Level(Long.parseLong(line.replaceAll("\\D", "")), metadata >> 10, classes);
        }
    }

    /** Freeing may wait for a compilation, so one high report says nothing. */
    static void checkLevel(List<Level> levels, ToLongFunction<Level> measure, long spare, String what) {
        long early = levels.subList(0, REPORTS / 2).stream().mapToLong(measure).max().orElseThrow();
        long late = levels.subList(REPORTS - 3, REPORTS).stream().mapToLong(measure).min().orElseThrow();
        check(late <= early + spare, what + " grew from " + early + " to " + late);
    }

    static final ArrayDeque<Relic> RELICS = new ArrayDeque<>();
    static int rounds;

    static void runThreads() throws Exception {
        List<FutureTask<Relic>> tasks = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            int number = rounds++;
            tasks.add(new FutureTask<>(() -> {
                try {
                    return round(number);
                } catch (Throwable e) {
                    throw new AssertionError(e);
                }
            }));
            new Thread(tasks.getLast()).start();
        }
        for (var task : tasks) RELICS.add(task.get());
        while (RELICS.size() > 8) {
            Relic old = RELICS.remove();
            String thrower = old.failure.getStackTrace()[0].getClassName();
            check(thrower.equals("Soak$Plugin" + old.serial), "a stack trace names " + thrower);
        }
    }

    public static void main(String[] args) throws Exception {
        boolean isTimed = args[0].equals("seconds");
        long goal = Long.parseLong(args[1]), start = System.nanoTime();
        List<Level> levels = new ArrayList<>();
        System.out.println("seconds  rounds  unloaded  classes  metadata KB  resident KB");
        for (int report = 0; report < REPORTS; report++) {
            double seconds;
            do {
                long before = System.nanoTime();
                runThreads();
                if (isTimed) Thread.sleep(Duration.ofNanos(2 * (System.nanoTime() - before)));
                seconds = (System.nanoTime() - start) / 1e9;
            } while ((isTimed ? seconds : rounds) * REPORTS < goal * (report + 1));
            Level level = Level.now();
            levels.add(level);
            long unloaded = ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount();
            System.out.printf(
                    "%7.0f %7d %9d %8d %12d %12d%n", seconds, rounds, unloaded, level.classes, level.metadataKb, level.residentKb);
        }
        checkLevel(levels, Level::classes, SPARE_CLASSES, "classes");
        checkLevel(levels, Level::metadataKb, SPARE_METADATA_KB, "metadata");
        checkLevel(levels, Level::residentKb, SPARE_RESIDENT_KB, "resident memory");
        System.out.println("level");
    }
}
