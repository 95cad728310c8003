import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** What compiled code took for fixed changes under it: a call site's target, a class's state, an array's bytes. */
public class ChangingTargets {
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();

    static final class Table {
        static final int[] SUMS = new int[64];

        static int add(int n) { return SUMS[n & 63] += n; }

        static {
            for (int n = 0; n < 200_000; n++) outside(n);
        }
    }

    static int outside(int n) { return Table.add(n) + Table.SUMS[0]; }

    enum Colour { RED, GREEN, BLUE }

    static long copies(int n, long[] longs) {
        Colour[] colours = Colour.values();
        colours[n % 3] = null;
        long[] copy = longs.clone();
        copy[n % 20]++;
        int[][] grid = new int[2][n % 5 - (n == 199_999 ? 9 : 0)];
        return Colour.values()[n % 3].ordinal() + copy[n % 20] + longs[n % 20] + grid[1].length + (grid[0] == grid[1] ? 100 : 0);
    }

    /** Ends only if each pass reads the referent anew, and nothing else holds it. */
    static boolean isCollected(int passes) {
        WeakReference<Object> weak = new WeakReference<>(new Object());
        for (int pass = 0; pass < passes; pass++) {
            if (weak.get() == null) return true;
            garbage = new byte[1000];
        }
        return false;
    }

    static Object garbage;

    public static void main(String[] args) throws Throwable {
        long sum = 0;
        for (int n = 1; n <= 600_000; n++) {
            sum += (int) INVOKER.invokeExact();
            if (n % 50_000 == 0) SITE.setTarget(MethodHandles.constant(int.class, n / 50_000 + 1));
        }
        System.out.println("retargeted " + sum);

        for (int n = 0; n < 200_000; n++) sum += outside(n);
        System.out.println("initialized " + sum);

        long[] longs = new long[20];
        Arrays.setAll(longs, n -> n * n);
        try {
            for (int n = 0; n < 200_000; n++) sum += copies(n, longs);
        } catch (NegativeArraySizeException e) {
            System.out.println("copied " + sum + " " + e.getMessage());
        }

        byte[] bytes = new byte[16];
        ByteBuffer view = ByteBuffer.wrap(bytes);
        for (int n = 0; n < 200_000; n++) {
            sum += bytes[5];
            view.putInt(4, n * 65_599);
            sum += bytes[5] + view.getShort(4);
            bytes[4]++;
            sum += view.getShort(4);
        }
        System.out.println("aliased " + sum);

        for (int n = 0; n < 20_000; n++) isCollected(20);
        for (int n = 0; n < 3; n++) System.out.println("collected " + isCollected(5_000_000));
    }
}
