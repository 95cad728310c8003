/** A short copy reads across the elements of an array that need not be allocated, until a check fails. */
public class CopyFromFreshArray {
    static int[] target = new int[4];

    static int copy() {
        System.arraycopy(new int[9], 1, target, 0, 2);
        return target[1] + target.length;
    }

    public static void main(String[] args) {
        int sum = 0;
        for (int i = 0; i < 20_000; i++) sum += copy();
        target = null;
        try {
            copy();
        } catch (NullPointerException e) {
            System.out.println(sum + " " + e.getClass().getName());
        }
    }
}
