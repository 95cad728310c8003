/** Thin, re-entered, hashed and contended locks all exclude other threads, and end up free. */
public class LockKinds {
    static long count;

    static void add(Object lock, int depth) {
        synchronized (lock) {
            if (depth == 0) count++;
            else add(lock, depth - 1);
        }
    }

    static void hammer(Object lock) {
        // Now and then deeper than a thin lock can count.
        for (int i = 0; i < 60_000; i++) add(lock, i % 20_000 == 19_999 ? 100 : i % 3);
    }

    public static void main(String[] args) throws InterruptedException {
        for (int kind = 0; kind < 4; kind++) {
            Object lock = new Object();
            int hash = kind % 2 == 0 ? 0 : lock.hashCode();
            count = 0;
            Thread[] threads = new Thread[kind < 2 ? 1 : 4];
            for (int i = 0; i < threads.length; i++) threads[i] = Thread.ofPlatform().start(() -> hammer(lock));
            for (Thread thread : threads) thread.join();
            add(lock, 0);
            System.out.println(count + " held=" + Thread.holdsLock(lock) + " same hash=" + (hash == 0 || hash == lock.hashCode()));
        }
    }
}
