import java.util.ArrayList;
import java.util.List;

/** Compiled frames are entered in nested loops, left by exceptions and overflow, and rebuilt with shared objects. */
public class FramesAndEdges {
    /** Each level first becomes hot from inside, and each leaves by a branch that had never been taken. */
    static long nested() {
        long sum = 0;
        double scale = 1;
        outer:
        for (int i = 0; ; i++) {
            for (int j = 0; j < 5; j++) {
                for (int k = 0; k < 30_000; k++) {
                    if (i == 3 && j == 2 && k == 17) continue outer;
                    if (i == 6 && k == 29_000) break outer;
                    sum += (long) (k * scale) ^ j;
                }
                scale += 0.5;
            }
        }
        return sum;
    }

    static int depth;

    static long descend(long a, double b, String c) {
        depth++;
        return descend(a + 1, b * 0.5, c) + c.length() + a;
    }

    static final class Node {
        Node left, right;
        int weight;
    }

    /** Until the rare branch, no node exists: two are reached twice, and one is locked twice. */
    static int shared(int n, List<Node> kept) {
        Node leaf = new Node(), root = new Node();
        root.left = root.right = leaf;
        synchronized (leaf) {
            synchronized (leaf) {
                leaf.weight = n;
                if (n == 150_000) {
                    kept.add(root);
                    System.out.println(Thread.holdsLock(root.left) + " " + (root.left == root.right) + " " + (root.left == leaf));
                }
            }
        }
        return root.right.weight;
    }

    /** The boxes exist only as numbers until the rare branch, where two names must still be one object. */
    static String boxes(int n) {
        Long total = 0L;
        java.util.Optional<String> last = java.util.Optional.empty();
        for (int i = 0; i < 40; i++) {
            total += 5 * i;
            Long alias = total;
            last = i % 3 == 0 ? java.util.Optional.empty() : java.util.Optional.of("some");
            if (n == 150_000 && i % 19 == 0) System.out.println(alias + " " + (alias == total) + " " + (last == java.util.Optional.<String>empty()));
        }
        return total > 0 ? last.orElse("none") : null;
    }

    static int fail(int n, int[] log) {
        try {
            if (n % 1000 == 999 && n > 50_000) throw n % 2000 == 999 ? new IllegalStateException() : new ArithmeticException();
            return n % 5 == 0 ? n : fail(n - 1, log) + 1;
        } catch (IllegalStateException e) {
            return -1;
        } finally {
            log[0]++;
        }
    }

    static long divide(int n, long m) {
        return n / 7 + n % -10 + n / Integer.MIN_VALUE + n / -2 + n % 16 + m / 1_000_000_007 + m % -3 + m / Long.MIN_VALUE + m / 8;
    }

    public static void main(String[] args) {
        System.out.println("nested " + nested());

        for (int attempt = 0; attempt < 3; attempt++) {
            try {
                depth = 0;
                descend(0, 1, "x");
            } catch (StackOverflowError e) {
                System.out.println("overflow " + (depth > 1000) + " in " + e.getStackTrace()[5].getMethodName());
            }
        }

        List<Node> kept = new ArrayList<>();
        long sum = 0;
        for (int n = 0; n < 200_000; n++) sum += shared(n, kept);
        System.out.println("shared " + sum + " " + kept.get(0).left.weight + " " + Thread.holdsLock(kept.get(0).left));

        for (int n = 0; n < 200_000; n++) sum += boxes(n).length();

        int[] log = new int[1];
        for (int n = 0; n < 200_000; n++) {
            try {
                sum += fail(n, log);
            } catch (ArithmeticException e) {
                sum += e.getStackTrace().length;
            }
        }
        System.out.println("thrown " + sum + " " + log[0]);

        long[] edges = {Long.MIN_VALUE, Long.MAX_VALUE, Integer.MIN_VALUE, Integer.MAX_VALUE, -1, 0, 1_000_000_007, -14};
        for (int n = 0; n < 200_000; n++) sum = sum * 31 + divide((int) edges[n % 8] + n / 8 % 3, edges[n / 8 % 8] - n % 2);
        System.out.println("divided " + sum);
    }
}
