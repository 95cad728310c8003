import java.lang.StackWalker.Option;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/** Walking one's own stack and other threads', virtual threads and scoped values. */
public class StacksAndVirtualThreads {
    static final ScopedValue<String> USER = ScopedValue.newInstance();

    static <T> T below(int depth, Supplier<T> action) {
        return depth == 0 ? action.get() : below(depth - 1, action);
    }

    static class Callee {
        public static Class<?> caller() {
            return StackWalker.getInstance(Option.RETAIN_CLASS_REFERENCE).getCallerClass();
        }
    }

    static long count(Option... options) {
        return StackWalker.getInstance(Set.of(options)).walk(frames -> frames.count());
    }

    public static void main(String[] args) throws Exception {
        System.out.println(below(2000, () -> count()) + " " + below(70, () -> count(Option.DROP_METHOD_INFO)));
        System.out.println("hidden: " + below(0, () -> count(Option.SHOW_HIDDEN_FRAMES) - count()));
        below(1, () -> StackWalker.getInstance(Option.RETAIN_CLASS_REFERENCE).walk(frames -> frames.toList()))
                .stream().skip(1)
                .forEach(frame -> System.out.println(frame + " " + frame.getDescriptor() + " @" + frame.getByteCodeIndex()));
        System.out.println(Callee.caller() + " " + Callee.class.getMethod("caller").invoke(null));

        Thread parked = Thread.ofPlatform().daemon().start(() -> below(1, () -> {
            while (!Thread.interrupted()) LockSupport.park();
            return null;
        }));
        while (parked.getState() != Thread.State.WAITING) Thread.yield();
        System.out.println(Arrays.stream(parked.getStackTrace()).limit(5).map(it -> it.getMethodName().split("\\$")[0]).toList());
        System.out.println(Thread.getAllStackTraces().get(parked)[0].isNativeMethod());
        parked.interrupt();
        parked.join();
        System.out.println("ended: " + parked.getStackTrace().length);

        ThreadGroup group = new ThreadGroup("fresh");
        int missed = 0;
        for (int round = 0; round < 200; round++) {
            Semaphore released = new Semaphore(0);
            Thread fresh = Thread.ofPlatform().group(group).start(released::acquireUninterruptibly);
            missed += 1 - group.activeCount();
            released.release();
            fresh.join();
        }
        System.out.println("miscounted: " + missed);

        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            var results = new ArrayList<Future<String>>();
            for (int index = 0; index < 500; index++) {
                var binding = ScopedValue.where(USER, "user" + index);
                results.add(executor.submit(() -> binding.call(() -> {
                    Thread.sleep(5);
                    Thread self = Thread.currentThread();
                    return USER.get() + " " + self.isVirtual() + " " + self.isDaemon();
                })));
            }
            System.out.println(results.getLast().get() + " " + USER.isBound());
        }
        Thread virtual = Thread.startVirtualThread(() -> {
            try {
                Thread.sleep(1_000_000);
            } catch (InterruptedException e) {
                System.out.println("interrupted");
            }
        });
        System.out.println("listed: " + Thread.getAllStackTraces().containsKey(virtual));
        virtual.interrupt();
        virtual.join();
        System.out.println(virtual.getState());
    }
}
