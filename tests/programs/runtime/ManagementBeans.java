import java.lang.management.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.*;
import javax.management.ObjectName;

/** The platform beans that monitoring code and test runners read. */
public class ManagementBeans {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static Object kept;

    static Thread daemon(String name, Runnable body) {
        return Thread.ofPlatform().name(name).daemon().start(body);
    }

    static void meet(CountDownLatch latch) {
        latch.countDown();
        while (latch.getCount() > 0) Thread.yield();
    }

    static TreeSet<String> awaitDeadlock(java.util.function.Supplier<long[]> finder, int size) {
        long[] ids;
        while ((ids = finder.get()) == null || ids.length < size) Thread.yield();
        var lines = new TreeSet<String>();
        for (ThreadInfo info : THREADS.getThreadInfo(ids, true, true)) {
            lines.add("%s %s on %s of %s, holding %d+%d".formatted(info.getThreadName(), info.getThreadState(),
                    info.getLockInfo().getClassName(), info.getLockOwnerName(), info.getLockedMonitors().length,
                    info.getLockedSynchronizers().length));
        }
        return lines;
    }

    static void deadlocks() {
        System.out.println("no deadlock: " + THREADS.findDeadlockedThreads());
        Object[] monitors = {new StringBuilder(), new ArrayList<>()};
        Lock[] locks = {new ReentrantLock(), new ReentrantLock()};
        CountDownLatch monitorsHeld = new CountDownLatch(2), locksHeld = new CountDownLatch(2);
        for (int index : new int[] {0, 1}) {
            daemon("monitor" + index, () -> {
                synchronized (monitors[index]) {
                    meet(monitorsHeld);
                    synchronized (monitors[1 - index]) {
                        kept = monitors;
                    }
                }
            });
            daemon("lock" + index, () -> {
                locks[index].lock();
                meet(locksHeld);
                locks[1 - index].lock();
            });
        }
        awaitDeadlock(THREADS::findDeadlockedThreads, 4).forEach(System.out::println);
        System.out.println("on monitors: " + awaitDeadlock(THREADS::findMonitorDeadlockedThreads, 2).size());
    }

    static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(it -> it.getCollectionCount()).sum();
    }

    public static void main(String[] args) throws Exception {
        RuntimeMXBean runtime = ManagementFactory.getRuntimeMXBean();
        System.out.println("pid: " + (runtime.getPid() == ProcessHandle.current().pid()));
        System.out.println("started: " + (runtime.getUptime() > 0 && runtime.getStartTime() <= System.currentTimeMillis()));
        System.out.println("specification: " + runtime.getSpecVersion());
        System.out.println("classes: " + (ManagementFactory.getClassLoadingMXBean().getLoadedClassCount() > 400));

        var allocation = (com.sun.management.ThreadMXBean) THREADS;
        long before = allocation.getCurrentThreadAllocatedBytes();
        kept = new byte[8 << 20];
        System.out.println("allocated MB: " + (allocation.getCurrentThreadAllocatedBytes() - before >> 20));
        long collections = collections();
        System.gc();
        System.out.println("collected: " + (collections() > collections));
        MemoryUsage heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
        System.out.println("heap: " + (heap.getUsed() >= 8 << 20 && heap.getMax() >= heap.getCommitted()));
        System.out.println("non-heap: " + (ManagementFactory.getMemoryMXBean().getNonHeapMemoryUsage().getUsed() > 0));
        long peak = 0;
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getType() == MemoryType.HEAP && pool.getMemoryManagerNames().length > 0) peak += pool.getPeakUsage().getUsed();
        }
        System.out.println("peak: " + (peak >= 8 << 20));

        long self = Thread.currentThread().threadId();
        System.out.println("cpu: " + (THREADS.getCurrentThreadCpuTime() > 0 && THREADS.getThreadUserTime(self) >= 0));
        System.out.println("unknown thread: " + THREADS.getThreadInfo(1L << 40) + " " + THREADS.getThreadCpuTime(1L << 40));
        ThreadInfo info = THREADS.getThreadInfo(self, Integer.MAX_VALUE);
        System.out.println(info.getThreadName() + " " + info.getThreadState() + " " + List.of(info.getStackTrace()).getLast());
        long started = THREADS.getTotalStartedThreadCount();
        deadlocks();
        System.out.println("counted: " + (THREADS.getTotalStartedThreadCount() >= started + 4
                && THREADS.getPeakThreadCount() >= 5 && THREADS.getDaemonThreadCount() >= 4));
        System.out.println("dumped: " + (THREADS.dumpAllThreads(true, true).length >= 5));

        var server = ManagementFactory.getPlatformMBeanServer();
        for (ObjectName name : server.queryNames(new ObjectName("java.lang:*"), null)) {
            var attributes = Arrays.stream(server.getMBeanInfo(name).getAttributes()).map(it -> it.getName());
            if (server.getAttributes(name, attributes.toArray(String[]::new)).isEmpty()) System.out.println("empty " + name);
        }
        System.out.println("system: " + server.getAttribute(new ObjectName("java.lang:type=OperatingSystem"), "Name"));
    }
}
