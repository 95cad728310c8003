import flatjvm.ValueClass;
import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.WeakHashMap;

/** Every operation that would reveal identity, on values with inherited, nested and chained fields. */
public class EqualityAndLocks {
    @ValueClass
    abstract static class Shape {
        final byte kind;
        final String label;

        Shape(int kind, String label) {
            this.kind = (byte) kind;
            this.label = label;
        }
    }

    @ValueClass
    static final class Circle extends Shape implements Cloneable {
        final float radius;

        Circle(int kind, String label, float radius) {
            super(kind, label);
            this.radius = radius;
        }

        Object copy() throws CloneNotSupportedException {
            return clone();
        }
    }

    static final class Sketch extends Shape {
        int strokes;

        Sketch() {
            super(0, "sketch");
        }
    }

    @ValueClass
    record Empty() {}

    @ValueClass
    record AlsoEmpty() {}

    @ValueClass
    record Maybe(Empty inside) {}

    @ValueClass
    record Link(int head, Link tail) {}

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

    static Link chain(int length, int last) {
        Link link = new Link(last, null);
        for (int i = 1; i < length; i++) link = new Link(i, link);
        return link;
    }

    static boolean same(Object a, Object b) {
        boolean same = a == b;
        if (same && System.identityHashCode(a) != System.identityHashCode(b)) throw new AssertionError("hash");
        return same;
    }

    static int countSame(Object[] objects) {
        int count = 0;
        for (Object a : objects) for (Object b : objects) if (a == b) count++;
        return count;
    }

    static Object lock(Object object) {
        synchronized (object) {
            return "locked";
        }
    }

    public static void main(String[] args) {
        Circle circle = new Circle(1, "c", 2);
        attempt("same fields", () -> same(circle, new Circle(1, "c", 2)));
        attempt("inherited number differs", () -> same(circle, new Circle(2, "c", 2)));
        attempt("inherited reference differs", () -> same(circle, new Circle(1, new String("c"), 2)));
        attempt("NaN payloads", () -> same(new Circle(1, "c", Float.NaN), new Circle(1, "c", Float.intBitsToFloat(0x7fc00001))));
        attempt("identity subclass", () -> same(new Sketch(), new Sketch()) + " " + lock(new Sketch()));
        attempt("no fields", () -> same(new Empty(), new Empty()) + " " + same(new Empty(), new AlsoEmpty()));
        attempt("null or empty", () -> same(new Maybe(null), new Maybe(new Empty())));
        attempt("long chains", () -> same(chain(100_000, 0), chain(100_000, 0)) + " " + same(chain(100_000, 0), chain(100_000, 1)));
        attempt("default equals", () -> circle.equals(new Circle(1, "c", 2)));
        attempt("default toString", () -> circle.toString().equals(new Circle(1, "c", 2).toString()));
        attempt("clone", () -> same(circle, circle.copy()));

        Circle[] circles = {circle, null};
        int hash = circle.hashCode();
        System.gc();
        attempt("through an array", () -> circles[0].label + circles[0].kind + " " + (circles[0].hashCode() == hash));
        Map<Object, String> byIdentity = new IdentityHashMap<>(Map.of(circle, "found"));
        attempt("IdentityHashMap", () -> byIdentity.get(circles[0]));

        Object[] mixed = {circle, circles[0], new Sketch(), new Sketch(), null, new Empty(), new Empty(), "text"};
        int total = 0, refused = 0;
        for (int i = 0; i < 20_000; i++) {
            total += countSame(mixed);
            Object subject = i % 1000 == 999 ? circles[0] : mixed[2];
            if (System.identityHashCode(new Circle(1, "c", 2)) != hash || circles[0].hashCode() != hash) total = 0;
            try {
                lock(subject);
            } catch (RuntimeException e) {
                refused++;
            }
            try {
                new SoftReference<>(subject);
            } catch (RuntimeException e) {
                refused++;
            }
        }
        System.out.println("once hot: " + total + " " + refused);

        attempt("lock", () -> lock(circle));
        attempt("holdsLock", () -> Thread.holdsLock(circle));
        attempt("wait", () -> {
            circle.wait(1);
            return "waited";
        });
        attempt("notifyAll", () -> {
            circle.notifyAll();
            return "notified";
        });
        attempt("soft", () -> new SoftReference<>(circle));
        attempt("phantom", () -> new PhantomReference<>(circle, new ReferenceQueue<>()));
        attempt("WeakHashMap.put", () -> new WeakHashMap<>().put(circle, 1));
        attempt("WeakHashMap.get", () -> new WeakHashMap<>().get(circle));
        attempt("Cleaner", () -> Cleaner.create().register(circle, () -> {}));
    }
}
