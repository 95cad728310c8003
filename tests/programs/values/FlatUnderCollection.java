import flatjvm.NullRestricted;
import flatjvm.ValueClass;
import flatjvm.Values;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/** Old containers hold nested flat values that point to young objects, while threads race and the heap is collected. */
public class FlatUnderCollection {
    @ValueClass
    record Leaf(int[] box, byte low) {}

    @ValueClass
    static final class Tree {
        final int seed;
        @NullRestricted final Leaf left;
        final Leaf right;
        final Object text;

        Tree(int seed) {
            this.seed = seed;
            left = new Leaf(new int[] {seed}, (byte) seed);
            right = seed % 3 == 0 ? null : new Leaf(new int[] {-seed}, (byte) -seed);
            text = Integer.toString(seed);
        }

        void check() {
            boolean isRight = seed % 3 == 0 ? right == null : right.box[0] == -seed && right.low == (byte) -seed;
            if (!isRight || left.box[0] != seed || left.low != (byte) seed || !text.equals(Integer.toString(seed))) {
                throw new AssertionError("a broken tree for " + seed);
            }
        }
    }

    static final class Holder implements Cloneable {
        Tree nullable;
        @NullRestricted Tree restricted = new Tree(0);

        Holder copy() {
            try {
                return (Holder) clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    static final int SIZE = 2_000, STEPS = 60_000;
    static final Tree[] nullable = new Tree[SIZE];
    static final Tree[] restricted = Values.newNullRestrictedArray(Tree.class, SIZE, new Tree(0));
    static final Holder[] holders = new Holder[SIZE];
    static volatile Object garbage;

    static void check(Tree tree) {
        if (tree != null) tree.check();
    }

    static void churn(int seed) {
        SplittableRandom random = new SplittableRandom(seed);
        for (int step = 0; step < STEPS; step++) {
            // Half of the accesses meet on a few slots.
            int range = step % 2 == 0 ? 4 : SIZE - 4, at = random.nextInt(range), from = random.nextInt(range);
            Tree tree = new Tree(random.nextInt());
            switch (random.nextInt(7)) {
                case 0 -> nullable[at] = step % 5 == 0 ? null : tree;
                case 1 -> restricted[at] = tree;
                case 2 -> holders[at].nullable = step % 5 == 0 ? null : tree;
                case 3 -> holders[at].restricted = tree;
                case 4 -> System.arraycopy(restricted, from, nullable, at, 4);
                case 5 -> System.arraycopy(restricted, from, restricted, at, 4);
                default -> holders[at] = holders[from].copy();
            }
            checkAt(from);
            garbage = new byte[2_000];
            if (step % 25_000 == 0) System.gc();
        }
    }

    static void checkAt(int at) {
        check(nullable[at]);
        restricted[at].check();
        check(holders[at].nullable);
        holders[at].restricted.check();
    }

    static WeakReference<Object> plant() {
        Tree tree = new Tree(1);
        nullable[0] = tree;
        return new WeakReference<>(tree.right.box);
    }

    public static void main(String[] args) throws InterruptedException {
        java.util.Arrays.setAll(holders, i -> new Holder());
        churn(0);
        System.out.println("one thread");
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> System.out.println(e));
        List<Thread> threads = new ArrayList<>();
        for (int seed : new int[] {1, 2, 3}) threads.add(Thread.ofPlatform().start(() -> churn(seed)));
        for (Thread thread : threads) thread.join();
        for (int at = 0; at < SIZE; at++) checkAt(at);
        System.out.println("three threads");

        WeakReference<Object> planted = plant();
        System.gc();
        System.out.println("kept by a flat element: " + !planted.refersTo(null));
        nullable[0] = null;
        System.gc();
        System.out.println("freed by a null: " + planted.refersTo(null));
    }
}
