import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.CyclicBarrier;
import java.util.function.IntConsumer;

/** Outcomes that the memory model forbids. Two threads sweep the same cells, so that they keep meeting. */
public class Litmus {
    static final int CELLS = 20_000, SWEEPS = 25;

    static final class Frozen {
        final int number;
        final int[] numbers;

        Frozen(int number) {
            this.number = number;
            numbers = new int[] {number, -number};
        }
    }

    static final class Cell {
        volatile int x, y;
        volatile long wide;
        int fencedX, fencedY, data, left, right, locked;
        byte lowByte, highByte;
        Frozen frozen;
        final boolean[] flags = new boolean[2];
    }

    interface Action { void on(Cell cell); }

    interface Verdict { boolean isForbidden(Cell cell); }

    static final VarHandle DATA;

    static {
        try {
            DATA = MethodHandles.lookup().findVarHandle(Cell.class, "data", int.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static void test(String name, Action first, Action second, Verdict verdict) throws Exception {
        Cell[][] sweeps = new Cell[SWEEPS][CELLS];
        for (Cell[] cells : sweeps) java.util.Arrays.setAll(cells, i -> new Cell());
        CyclicBarrier barrier = new CyclicBarrier(2);
        IntConsumer side = number -> {
            Action action = number == 0 ? first : second;
            for (Cell[] cells : sweeps) {
                try {
                    barrier.await();
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
                for (Cell cell : cells) action.on(cell);
            }
        };
        Thread other = Thread.ofPlatform().start(() -> side.accept(1));
        side.accept(0);
        other.join();
        int forbidden = 0;
        for (Cell[] cells : sweeps) for (Cell cell : cells) if (verdict.isForbidden(cell)) forbidden++;
        System.out.println(name + ": " + forbidden);
    }

    public static void main(String[] args) throws Exception {
        test("volatile store then load",
                c -> { c.x = 1; c.left = c.y; }, c -> { c.y = 1; c.right = c.x; }, c -> c.left == 0 && c.right == 0);
        test("fenced store then load",
                c -> { c.fencedX = 1; VarHandle.fullFence(); c.left = c.fencedY; },
                c -> { c.fencedY = 1; VarHandle.fullFence(); c.right = c.fencedX; },
                c -> c.left == 0 && c.right == 0);
        test("message passing",
                c -> { c.data = 7; c.x = 1; },
                c -> { int early = c.data; c.left = c.x; c.right = c.data | early; },
                c -> c.left == 1 && c.right != 7);
        test("final fields",
                c -> c.frozen = new Frozen(5),
                c -> { Frozen f = c.frozen; c.left = f == null ? 15 : f.number + f.numbers[0] - f.numbers[1]; },
                c -> c.left != 15);
        test("volatile long",
                c -> c.wide = -1, c -> { long seen = c.wide; c.left = (int) seen ^ (int) (seen >> 32); }, c -> c.left != 0);
        test("neighbouring bytes",
                c -> { c.lowByte = 1; c.flags[0] = true; }, c -> { c.highByte = 1; c.flags[1] = true; },
                c -> c.lowByte + c.highByte != 2 || !c.flags[0] || !c.flags[1]);
        Action count = c -> { DATA.getAndAdd(c, 1); synchronized (c) { c.locked++; } };
        test("lost updates", count, count, c -> c.data != 2 || c.locked != 2);
        test("hash while locking",
                c -> { synchronized (c) { c.left = c.hashCode(); } }, c -> c.right = c.hashCode(),
                c -> c.left != c.right || c.left != c.hashCode());
    }
}
