import flatjvm.NullRestricted;
import flatjvm.ValueClass;
import flatjvm.Values;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import java.util.function.IntFunction;
import java.util.function.ToIntFunction;

/** Compare-and-set compares as == does, and loses no update, in every kind of slot. */
public class AtomicUpdates {
    @ValueClass
    record Small(short count) {}

    @ValueClass
    record Boxed(Object count) {}

    @ValueClass
    record Wide(long count, long negated, String label, Small nested) {}

    static final int THREADS = 3, STEPS = 3_000;

    Small small;
    Boxed boxed;
    Wide wide;
    @NullRestricted Small restrictedSmall = new Small((short) 0);
    @NullRestricted Boxed restrictedBoxed = new Boxed(null);
    @NullRestricted Wide restrictedWide = wide(0);
    volatile Wide shared;
    static Wide global;

    static Wide wide(int count) {
        return new Wide(count, -count, count % 2 == 0 ? "even" : "odd", new Small((short) count));
    }

    interface Slot {
        boolean compareAndSet(Object expected, Object value);
    }

    record Kind(Class<?> type, IntFunction<Object> make, ToIntFunction<Object> count) {}

    interface Action {
        Object run() throws Throwable;
    }

    static void attempt(String what, Action action) {
        try {
            System.out.println(what + ": " + action.run());
        } catch (Throwable e) {
            System.out.println(what + ": " + e.getClass().getName());
        }
    }

    /** The expected value is always built anew, so its address never matches. */
    static void race(String what, Kind kind, Action get, Slot slot) throws Throwable {
        List<Thread> threads = new ArrayList<>();
        for (int t = 0; t < THREADS; t++) {
            threads.add(Thread.ofPlatform().start(() -> {
                try {
                    for (int done = 0; done < STEPS; ) {
                        Object seen = get.run();
                        int count = kind.count.applyAsInt(seen);
                        if (seen != kind.make.apply(count)) throw new AssertionError("torn " + seen);
                        if (slot.compareAndSet(kind.make.apply(count), kind.make.apply(count + 1))) done++;
                    }
                } catch (Throwable e) {
                    System.out.println(e);
                }
            }));
        }
        for (Thread thread : threads) thread.join();
        boolean stale = slot.compareAndSet(kind.make.apply(0), kind.make.apply(1));
        System.out.println(what + ": " + kind.count.applyAsInt(get.run()) + " " + stale);
    }

    @SuppressWarnings("unchecked")
    public static void main(String[] args) throws Throwable {
        Kind small = new Kind(Small.class, n -> new Small((short) n), v -> ((Small) v).count);
        Kind boxed = new Kind(Boxed.class, n -> new Boxed(new Small((short) n)), v -> ((Small) ((Boxed) v).count).count);
        Kind wide = new Kind(Wide.class, AtomicUpdates::wide, v -> (int) ((Wide) v).count);
        AtomicUpdates holder = new AtomicUpdates();
        for (Kind kind : List.of(small, boxed, wide)) {
            String name = kind.type.getSimpleName();
            for (String field : List.of(name.toLowerCase(), "restricted" + name)) {
                VarHandle handle = MethodHandles.lookup().findVarHandle(AtomicUpdates.class, field, kind.type);
                handle.setVolatile(holder, kind.make.apply(0));
                race(field, kind, () -> handle.getAcquire(holder), (a, b) -> handle.compareAndSet(holder, a, b));
                attempt("  to null", () -> handle.getAndSet(holder, null) == kind.make.apply(THREADS * STEPS));
            }
            Object[] restricted = Values.newNullRestrictedArray((Class<Object>) kind.type, 3, kind.make.apply(0));
            Object[] nullable = java.util.Arrays.copyOf(restricted, 3);
            VarHandle element = MethodHandles.arrayElementVarHandle(Object[].class);
            for (Object[] array : List.of(nullable, restricted)) {
                Slot slot = (a, b) -> (Object) element.compareAndExchange(array, 1, a, b) == a;
                race(name + "[]", kind, () -> element.getVolatile(array, 1), slot);
                attempt("  neighbours", () -> array[0] == kind.make.apply(0) && array[2] == array[0]);
                attempt("  to null", () -> element.compareAndSet(array, 0, array[0], null));
                attempt("  wrong class", () -> element.compareAndSet(array, 2, array[2], "text"));
            }
        }
        AtomicReference<Object> reference = new AtomicReference<>(wide(0));
        race("AtomicReference", wide, reference::get, reference::compareAndSet);
        AtomicReferenceArray<Object> array = new AtomicReferenceArray<>(new Wide[] {wide(0)});
        race("AtomicReferenceArray", wide, () -> array.get(0), (a, b) -> array.compareAndSet(0, a, b));
        var updater = AtomicReferenceFieldUpdater.newUpdater(AtomicUpdates.class, Wide.class, "shared");
        holder.shared = global = wide(0);
        race("volatile", wide, () -> holder.shared, (a, b) -> updater.compareAndSet(holder, (Wide) a, (Wide) b));
        VarHandle handle = MethodHandles.lookup().findStaticVarHandle(AtomicUpdates.class, "global", Wide.class);
        race("static", wide, () -> handle.getVolatile(), (a, b) -> handle.compareAndSet(a, b));
    }
}
