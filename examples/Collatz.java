/** Finds the longest Collatz sequence. {@code main} is called once, so only its running loop can be compiled. */
public class Collatz {
    public static void main(String[] args) {
        int best = 1, mostSteps = 0;
        for (int start = 2; start < 300_000; start++) {
            int steps = 0;
            for (long n = start; n != 1; steps++) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
            if (steps > mostSteps) {
                best = start;
                mostSteps = steps;
            }
        }
        System.out.println(best + " takes " + mostSteps + " steps");
    }
}
