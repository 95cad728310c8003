import java.util.Arrays;

/** A thread that reads an array while another copies into it sees old or new elements, never a mixture. */
public class CopiesKeepElementsWhole {
    static volatile boolean isDone;

    public static void main(String[] args) throws InterruptedException {
        long[] zeros = new long[3000], ones = new long[3000], shared = new long[3000];
        Arrays.fill(ones, -1);
        Thread copier = Thread.ofPlatform().start(() -> {
            for (int n = 0; n < 40_000; n++) {
                System.arraycopy(n % 2 == 0 ? ones : zeros, n % 7, shared, n % 5, 2000 + n % 900);
                System.arraycopy(shared, n % 3, shared, n % 4, 2900);
            }
            isDone = true;
        });
        int torn = 0;
        while (!isDone) for (long element : shared) if (element != 0 && element != -1) torn++;
        copier.join();
        System.out.println("torn " + torn);

        int[] numbers = new int[2000];
        Arrays.setAll(numbers, i -> i);
        System.arraycopy(numbers, 0, numbers, 3, 1990);
        System.arraycopy(numbers, 10, numbers, 1, 1985);
        System.out.println("overlapping " + Arrays.hashCode(numbers));
    }
}
