import java.util.Vector;

/** Locks that compiled code merges or leaves out are held exactly as often as written once it gives up. */
public class MergedLocks {
    static final Object LOCK = new Object();
    static int[] cells = new int[64];
    static int total;

    static class Counter {
        int count;
        synchronized void add(int amount) { count += 100 / amount; }
        synchronized void addTwice(int first, int second) { add(first); add(second); }
    }

    /** The index is checked between two critical sections. */
    static void neighbours(Object lock, int index) {
        synchronized (lock) { total++; }
        int cell = cells[index];
        synchronized (lock) { total += cell; }
    }

    static int nested(Object lock, int rare) {
        synchronized (lock) {
            synchronized (lock) {
                synchronized (lock) {
                    if (rare == 1) total += 7;
                }
                if (rare == 2) throw new IllegalStateException();
            }
            return Thread.holdsLock(lock) ? 1 : -1000;
        }
    }

    static void waitInside(Object lock, boolean waits) throws InterruptedException {
        synchronized (lock) {
            synchronized (lock) {
                if (waits) lock.wait(1);
            }
            lock.notify();
        }
    }

    static void loop(int[] values, int count) {
        for (int i = 0; i < count; i++) {
            int value = cells[values[i]];
            synchronized (LOCK) { total += value + 1; }
        }
    }

    interface Action { void run() throws Exception; }

    /** Another thread can take the lock only if this one has given up every entry. */
    static void report(String name, Object lock, Action action) throws Exception {
        String outcome = "returned";
        try {
            action.run();
        } catch (RuntimeException e) {
            outcome = e.getClass().getSimpleName();
        }
        boolean held = Thread.holdsLock(lock);
        if (!held) Thread.ofPlatform().start(() -> { synchronized (lock) { total++; } }).join();
        System.out.println(name + ": " + outcome + ", held=" + held + ", total=" + total);
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 3; round++) {
            Object lock = new Object();
            Counter counter = new Counter();
            Vector<Integer> vector = new Vector<>(java.util.List.of(1, 2, 3));
            if (round == 1) System.identityHashCode(lock);
            int[] values = new int[200];
            for (int i = 0; i < 20_000; i++) {
                neighbours(lock, i & 63);
                total += nested(lock, 0);
                counter.addTwice(1, 50);
                waitInside(lock, false);
                if (i % 16 == 0) loop(values, values.length);
                synchronized (vector) { total += vector.get(i % vector.size()); }
            }
            report("between", lock, () -> neighbours(lock, 64));
            report("innermost", lock, () -> total += nested(lock, 1));
            report("throw", lock, () -> nested(lock, 2));
            report("callee", counter, () -> counter.addTwice(1, 0));
            report("wait", lock, () -> waitInside(lock, true));
            values[101 + round] = -1;
            report("loop", LOCK, () -> loop(values, values.length));
            System.out.println(counter.count);
        }
    }
}
