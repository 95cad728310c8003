/** Objects that are promoted while they point at younger ones keep them, scavenge after scavenge. */
public class PromotedBesideYoung {
    static final class Link {
        final long number;
        Link next;

        Link(long number) { this.number = number; }
    }

    static Object garbage;

    public static void main(String[] args) {
        Link first = new Link(0), last = first;
        for (int n = 1; n <= 400; n++) {
            // About one link is promoted per scavenge, so each lands on the old space's last card.
            last = last.next = new Link(n);
            for (int i = 0; i < 40; i++) garbage = new byte[100_000];
        }
        long sum = 0;
        for (Link link = first; link != null; link = link.next) sum += link.number;
        System.out.println(sum);
    }
}
