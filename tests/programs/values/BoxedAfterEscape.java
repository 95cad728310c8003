import flatjvm.NullRestricted;
import flatjvm.ValueClass;

/** An object that is allocated only on the path where it escapes, and whose fields hold values that need boxes. */
public class BoxedAfterEscape {
    @ValueClass
    record Point(int x, long y) {}

    static final class Pair {
        int count;
        Object first, second;
    }

    static final class Holder {
        @NullRestricted Point point = new Point(0, 0);
    }

    static Pair escaped;

    static int pair(int n) {
        Pair pair = new Pair();
        pair.count = n;
        pair.first = new Point(n, 1);
        pair.second = new Point(n, 2);
        if (n % 10 == 0) escaped = pair;
        return n;
    }

    static void hold(Holder holder, Point point) {
        holder.point = point;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 30_000; n++) pair(n);
        System.out.println(escaped.count + " " + escaped.first + " " + escaped.second);

        // Compiled code that has seen this exception throws it by itself, with the interpreter's message.
        var messages = new java.util.HashSet<String>();
        Holder holder = new Holder();
        for (int n = 0; n < 30_000; n++) {
            try {
                hold(holder, n % 10 == 0 ? null : new Point(n, n));
            } catch (NullPointerException e) {
                messages.add(e.getMessage());
            }
        }
        System.out.println(messages.size() + " message, " + holder.point);
    }
}
