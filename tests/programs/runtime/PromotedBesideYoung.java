/** Objects that are promoted while they point at younger ones keep them, scavenge after scavenge. */
public class PromotedBesideYoung {
    static final class Link {
        Link next;
        int[] payload;
    }

    static Object garbage;

    public static void main(String[] args) {
        // A root reaches each link in turn, so it is promoted alone, onto the old space's last card.
        Link a = new Link(), b = new Link(), c = new Link(), d = new Link(), e = new Link(), f = new Link();
        long sum = 0;
        for (int n = 1; n <= 100; n++) {
            f = e; e = d; d = c; c = b; b = a; a = new Link();
            a.payload = new int[] {n};
            b.payload = new int[] {n};
            c.payload = new int[] {n};
            d.payload = new int[] {n};
            e.next = new Link();
            for (int i = 0; i < 85 * (1 + n % 5); i++) garbage = new byte[100_000];
            if (f.payload != null) sum += f.payload[0] + e.payload[0];
        }
        System.out.println(sum);
    }
}
