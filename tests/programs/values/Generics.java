import flatjvm.ValueClass;
import flatjvm.Values;
import java.util.Arrays;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/** Erased code that meets several value classes, and whose callers know more than its descriptors say. */
public class Generics {
    @ValueClass record A(long x, long y) {}
    @ValueClass record B(double x, int y) {}
    @ValueClass record C(String name, int n) {}
    @ValueClass record D(byte n) {}
    @ValueClass record E(A inner, float f) {}

    static final class Shelf<T> {
        final T[] items;

        Shelf(T[] items) { this.items = items; }

        T rotate(T last) {
            T first = items[0];
            for (int i = 1; i < items.length; i++) items[i - 1] = items[i];
            items[items.length - 1] = last;
            return first;
        }
    }

    static <T> T reduce(T[] items, int from, int to, BinaryOperator<T> step) {
        if (to - from == 1) return items[from];
        int middle = (from + to) >>> 1;
        return step.apply(reduce(items, from, middle, step), reduce(items, middle, to, step));
    }

    /** Gives what it is given, until it is asked for something else. */
    @SuppressWarnings("unchecked")
    static <T> T echo(T item, int depth, int surprise) {
        if (depth > 0) return echo(item, depth - 1, surprise);
        return (T) switch (surprise) {
            case 0 -> item;
            case 1 -> null;
            case 2 -> new B(1, 2);
            default -> "text";
        };
    }

    static String tryEcho(int n, int surprise) {
        try {
            A back = echo(new A(n, 1), 4, surprise);
            return back == null ? "null" : back.x() == n ? "same" : "other";
        } catch (ClassCastException e) {
            return "cast";
        }
    }

    static final class Label { int size = 4; }

    static int visits;

    static int size(A before, Label label, A after, int depth) {
        visits++;
        int size = label == null ? -1 : label.size;
        return depth > 0 ? size(before, label, after, depth - 1) : size;
    }

    static A noA() { return null; }

    static Label noLabel() { return null; }

    /** One null is both an A and a Label. */
    static int sizeOfNothing() { return size(noA(), noLabel(), noA(), 5); }

    public static void main(String[] args) {
        var as = new Shelf<>(new A[5]);
        var restricted = new Shelf<>(Values.newNullRestrictedArray(A.class, 5, new A(0, 0)));
        var bs = new Shelf<>(new B[5]);
        var cs = new Shelf<>(new C[5]);
        var ds = new Shelf<>(new D[5]);
        var es = new Shelf<>(new E[5]);
        var plain = new Shelf<>(new Object[5]);
        long hash = 0;
        for (int n = 0; n < 12_000; n++) {
            hash = hash * 31 + String.valueOf(as.rotate(n % 1000 == 999 ? null : new A(n, -n))).length();
            if (n > 2000 && bs.rotate(new B(n, n)) instanceof B b) hash += b.y();
            if (n > 4000) hash += restricted.rotate(new A(n, n)).y();
            if (n > 6000 && cs.rotate(new C("c", n)) instanceof C c) hash += c.n() + c.name().length();
            if (n > 8000 && plain.rotate(n % 2 == 0 ? new A(n, 1) : "s") instanceof A a) hash += a.x();
            if (n > 9000 && ds.rotate(new D((byte) n)) instanceof D d) hash += d.n();
            if (n > 10_000 && es.rotate(new E(null, n)) instanceof E e) hash += (long) e.f();
        }
        System.out.println(hash);

        A[] many = new A[9];
        B[] others = new B[9];
        Arrays.setAll(many, i -> new A(i, 1));
        Arrays.setAll(others, i -> new B(i / 2.0, i));
        A total = null;
        B largest = null;
        for (int n = 0; n < 3000; n++) {
            total = reduce(many, 0, 9, (a, b) -> new A(a.x() + b.x(), a.y() + b.y()));
            largest = reduce(others, 0, 9, (a, b) -> a.x() > b.x() ? a : b);
        }
        System.out.println(total + " " + largest);

        for (int surprise = 0; surprise < 4; surprise++) {
            int agreeing = 0;
            String first = tryEcho(-1, surprise);
            for (int n = 0; n < 4000; n++) agreeing += tryEcho(n, surprise).equals(first) ? 1 : 0;
            System.out.println(first + " " + agreeing);
        }

        A kept = new A(7, 7);
        var steps = Arrays.<UnaryOperator<A>>asList(a -> new A(a.x() + 1, a.y()), a -> new A(a.y(), a.x()), a -> a,
                a -> a.x() % 64 == 0 ? kept : a, a -> new A(a.x() * 3, a.y()), a -> new A(a.x(), a.y() ^ a.x()),
                a -> new A(a.x() - a.y(), 5));
        A moving = new A(1, 2);
        for (int n = 0; n < 40_000; n++) moving = steps.get(n % 7).apply(moving);
        System.out.println(moving);

        int sizes = 0;
        for (int n = 0; n < 4000; n++) sizes += size(kept, new Label(), kept, 3) + sizeOfNothing();
        System.out.println(sizes);
    }
}
