import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * The schedule, the inputs and the record of one generated method's calls.
 *
 * <p>Most calls get tame inputs, on which the method rarely throws, so that it is compiled with bets. A wild call
 * breaks one or two kinds of bet. Tame calls follow, until the method has been compiled again.
 */
public final class Trial {
    public static final int NULLS = 1, ELEMENTS = 2, NUMBERS = 4, BOUNDS = 8, LENGTHS = 16, COLD = 32, CLASSES = 64;

    private static final int ROUNDS = 6, TAME_CALLS = 130, WILD_CALLS = 6, LAST_CALLS = 160;
    /** More than twice the passes that a compiled loop makes between two safepoint polls. */
    private static final int LONG_ARRAY = 35_000;

    private static final long[] EDGES = {
        0, 1, -1, 2, -2, 31, 32, 63, 64, 127, 128, -128, -129, 255, 32767, -32768, 65535, 65536, 1 << 30, 1L << 32,
        Integer.MAX_VALUE, Integer.MIN_VALUE, Integer.MAX_VALUE - 1, Integer.MIN_VALUE + 1,
        Long.MAX_VALUE, Long.MIN_VALUE, Long.MAX_VALUE - 1, Long.MIN_VALUE + 1, (1L << 53) + 1,
    };
    private static final double[] REAL_EDGES = {
        0.0, -0.0, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, Double.MIN_VALUE, Double.MAX_VALUE,
        Float.MIN_VALUE, Float.MAX_VALUE, 0.5, -0.5, 2.5, 0x1p31, -0x1p31, 0x1p63, -0x1p63, 1e19, -1e10,
    };

    private final StringBuilder record = new StringBuilder();
    private final String name;
    private final int usualLength, habits;
    private final boolean takesLongArrays;
    private long state, hash;
    private int call = -1, wildness, length;
    private boolean isWild, isFresh;

    /** {@code habits} are the kinds of wildness that even tame calls have. */
    public Trial(String name, long seed, int length, int habits, boolean takesLongArrays) {
        this.name = name;
        this.state = seed;
        this.usualLength = length;
        this.habits = habits;
        this.takesLongArrays = takesLongArrays;
    }

    /** Starts a call, or prints the record and returns false. */
    public boolean next() {
        int round = ++call / (TAME_CALLS + WILD_CALLS), step = call % (TAME_CALLS + WILD_CALLS);
        if (call == ROUNDS * (TAME_CALLS + WILD_CALLS) + LAST_CALLS) {
            System.out.print(record);
            return false;
        }
        boolean wasUnusual = isWild || length != usualLength;
        isWild = round >= ROUNDS || step >= TAME_CALLS;
        length = takesLongArrays && round % 3 == 1 && step == TAME_CALLS - 1 ? LONG_ARRAY : usualLength;
        isFresh = isWild || wasUnusual || length != usualLength || step % 32 == 0;
        wildness = isWild ? 1 << below(7) | 1 << below(14) | habits : habits;
        return true;
    }

    /** Whether this call gets new objects. Making them costs more than most calls do. */
    public boolean isFresh() {
        return isFresh;
    }

    public void see(long value) {
        hash = (hash ^ value) * 0x9E3779B97F4A7C15L + (hash >>> 29);
    }

    /** Records the hash of all that was seen so far. */
    public void mark() {
        record.append(name).append(" call ").append(call).append(": ").append(hash).append('\n');
    }

    public void threw(Throwable thrown) {
        see(thrown.getClass().getName().hashCode());
        if (!isFresh) return;
        record.append(name).append(" call ").append(call).append(": ").append(thrown.getClass().getName());
        // The message of a failed cast names class loaders, and HotSpot cannot explain every null.
        String message = String.valueOf(thrown.getMessage());
        boolean varies = thrown instanceof ClassCastException
                || thrown instanceof NullPointerException && !message.contains("null-restricted");
        if (!varies) record.append(": ").append(message);
        for (StackTraceElement frame : thrown.getStackTrace()) {
            if (frame.getMethodName().equals("main")) break;
            if (frame.getModuleName() == null) record.append(' ').append(frame.getLineNumber());
        }
        record.append('\n');
    }

    public int below(int bound) {
        state = state * 6364136223846793005L + 1442695040888963407L;
        return (int) (state >>> 33) % bound;
    }

    /** True once in {@code odds} times, if this call has that kind of wildness. */
    public boolean wild(int kind, int odds) {
        return (wildness & kind) != 0 && below(odds) == 0;
    }

    public long integer() {
        return wild(NUMBERS, 2) ? EDGES[below(EDGES.length)] : below(200) - 40;
    }

    public double real() {
        return wild(NUMBERS, 2) ? REAL_EDGES[below(REAL_EDGES.length)] : (below(2000) - 500) / 7.0;
    }

    public int length() {
        return !wild(LENGTHS, 2) ? length : below(4) == 0 ? below(3) : length - 6 + below(9);
    }

    private int bound(int tame) {
        if (!wild(BOUNDS, 3)) return tame;
        return switch (below(6)) {
            case 0 -> Integer.MAX_VALUE - below(4);
            case 1 -> Integer.MIN_VALUE + below(4);
            case 2 -> below(5) - 3;
            case 3 -> length + below(5) - 3;
            default -> tame + below(9) - 4;
        };
    }

    public int lo() {
        return bound(2 + below(2));
    }

    public int hi() {
        return bound(length - 3 - below(2));
    }

    public int off() {
        return bound(below(2));
    }

    public int step() {
        return wild(NUMBERS, 3) ? below(3) - 1 : 1 + below(9);
    }

    /** Where a loop's counter starts from. A wild one makes the counter or its limit overflow, or nearly. */
    public int base() {
        return !wild(BOUNDS, 2) ? below(100) - 50 : (int) near(Integer.MAX_VALUE);
    }

    public long far() {
        return !wild(BOUNDS, 2) ? below(100) - 50 : near(below(3) == 0 ? Integer.MAX_VALUE : Long.MAX_VALUE);
    }

    private long near(long extreme) {
        return extreme - (below(2) == 0 ? length : 3) + below(8);
    }

    /** Touches every kind of value on a second thread, after which their wide copies are guarded by locks. */
    public static void share(java.util.function.Consumer<Trial> refill) {
        Thread thread = new Thread(() -> {
            Trial trial = new Trial("share", 1, 9, 0, false);
            trial.next();
            refill.accept(trial);
        });
        thread.start();
        try {
            thread.join();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    public static VarHandle field(Class<?> holder, String name, Class<?> type) {
        try {
            return MethodHandles.privateLookupIn(holder, MethodHandles.lookup()).findVarHandle(holder, name, type);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    public static MethodHandle method(MethodHandles.Lookup lookup, String name) {
        try {
            for (var method : lookup.lookupClass().getDeclaredMethods()) {
                if (method.getName().equals(name)) return lookup.unreflect(method);
            }
            throw new NoSuchMethodException(name);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    public int call() {
        return call;
    }

    public boolean cold() {
        return wild(COLD, isWild ? 1 : 40);
    }
}
