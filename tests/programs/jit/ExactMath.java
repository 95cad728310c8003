import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.Random;

/** `fma` and `sqrt` round once in both tiers, and `fma` makes no `BigDecimal`s in either. */
public class ExactMath {
    static long digest(double x, double y, double z) {
        long sum = Double.doubleToLongBits(Math.fma(x, y, z));
        sum = sum * 31 + Double.doubleToLongBits(StrictMath.fma(z, x, y));
        sum = sum * 31 + Float.floatToIntBits(Math.fma((float) x, (float) y, (float) z));
        sum = sum * 31 + Double.doubleToLongBits(Math.sqrt(x));
        return sum * 31 + Double.doubleToLongBits(StrictMath.sqrt(y));
    }

    static long edges() {
        double[] edges = {0.0, -0.0, 0.1, -1.0, 10.0, Double.MIN_VALUE, -Double.MAX_VALUE, Float.MIN_VALUE,
                Float.MAX_VALUE, Double.POSITIVE_INFINITY, Double.NaN};
        long sum = 0;
        for (double x : edges) for (double y : edges) for (double z : edges) sum = sum * 33 + digest(x, y, z);
        return sum;
    }

    public static void main(String[] args) {
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = threads.getCurrentThreadAllocatedBytes(), cold = edges();
        long allocated = threads.getCurrentThreadAllocatedBytes() - before;
        System.out.println("cold " + cold + ", allocates little: " + (allocated < 100_000));

        Random random = new Random(1);
        long sum = 0;
        for (int i = 0; i < 50_000; i++) {
            double x = random.nextDouble(), y = random.nextDouble();
            sum = sum * 33 + digest(x, y, -x * y);
        }
        System.out.println("cancelling " + sum + ", hot " + edges());
        System.out.println(Math.fma(0.1, 10.0, -1.0) + " " + Math.fma(0.1f, 10f, -1f) + " " + Math.sqrt(-0.0));
    }
}
