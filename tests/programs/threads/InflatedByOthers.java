import java.util.concurrent.atomic.AtomicReference;

/** A lock stays exclusive, and its hash stays the same, when other threads inflate it under a running owner. */
public class InflatedByOthers {
    static class Cell { int count, hash; }

    static final AtomicReference<Cell> current = new AtomicReference<>(new Cell());
    static volatile boolean done;
    static volatile int work;

    static void add(Cell cell, int effort) {
        synchronized (cell) {
            int count = cell.count;
            for (int i = 0; i < effort; i++) synchronized (cell) { work = i; }
            cell.count = count + 1;
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Cell[] cells = new Cell[300];
        int[] added = new int[3];
        Thread[] threads = new Thread[2];
        for (int t = 0; t < threads.length; t++) {
            int own = t;
            threads[t] = Thread.ofPlatform().start(() -> {
                for (; !done; added[own]++) add(current.get(), added[own] % 8 == 0 ? 2000 : 3);
            });
        }
        for (int i = 0; i < cells.length; i++) {
            Cell cell = cells[i] = current.get();
            for (int k = 0; k < 20; k++, added[2]++) add(cell, k);
            cell.hash = cell.hashCode();
            current.set(new Cell());
        }
        done = true;
        for (Thread thread : threads) thread.join();
        int missing = added[0] + added[1] + added[2] - current.get().count, changed = 0;
        for (Cell cell : cells) {
            missing -= cell.count;
            if (cell.hash != cell.hashCode()) changed++;
        }
        System.out.println("missing=" + missing + " changed=" + changed);

        // The owner is asleep, and holds the lock twice.
        Object lock = new Object();
        int[] hash = new int[1];
        synchronized (lock) {
            synchronized (lock) {
                Thread.ofPlatform().start(() -> hash[0] = lock.hashCode()).join();
            }
            System.out.println(Thread.holdsLock(lock) + " " + (hash[0] == lock.hashCode()));
        }
        System.out.println(Thread.holdsLock(lock));
    }
}
