import flatjvm.ValueClass;
import java.util.Arrays;

/** Values cross calls that are not inlined: more words than there are registers, nulls, and many receivers. */
public class AcrossCalls {
    @ValueClass
    record Tag(String name, byte rank, float weight) {}

    @ValueClass
    record Wide(long a, long b, double c, double d, Tag tag, int[] counts) {}

    /** Recursion keeps this from being inlined, and the garbage makes the collector move what the leaves refer to. */
    static Wide rotate(Wide p, Wide q, Wide r, Wide s, Wide t, int depth) {
        int[] counts = new int[8 + depth];
        counts[0] = p == null ? -1 : p.counts()[0] + 1;
        if (depth == 0) return q == null ? null : new Wide(q.a() + r.b(), s.a(), t.c(), r.d() / 2, s.tag(), counts);
        Wide inner = rotate(q, r, s, t, t, depth - 1);
        return inner == null ? p : new Wide(inner.a() ^ depth, inner.b(), inner.c() + 1, inner.d(), t.tag(), counts);
    }

    interface Step {
        Tag apply(Tag tag, int n);
    }

    static final Step[] STEPS = {
        (tag, n) -> tag,
        (tag, n) -> tag == null ? new Tag("fresh", (byte) n, 1) : new Tag(tag.name(), (byte) (tag.rank() + n), tag.weight()),
        (tag, n) -> n % 50_021 == 50_020 ? null : tag,
        (tag, n) -> tag == null ? null : new Tag(tag.name(), tag.rank(), -tag.weight()),
        (tag, n) -> new Tag(n % 2 == 0 ? "even" : "odd", tag == null ? 7 : tag.rank(), n),
        (tag, n) -> {
            if (n % 70_001 == 70_000) throw new IllegalStateException("step " + n);
            return tag;
        },
    };

    static Wide wide(int n) {
        Tag tag = n > 150_000 && n % 1000 == 0 ? null : new Tag("t" + n % 3, (byte) n, n);
        return new Wide(n, -n, n * 0.5, n + 0.25, tag, new int[] {n});
    }

    public static void main(String[] args) {
        long sum = 0;
        for (int n = 0; n < 200_000; n++) {
            Wide w = wide(n), first = n > 100_000 && n % 997 == 0 ? null : wide(n + 1);
            Wide result = rotate(first, n % 60_000 == 59_999 ? null : w, wide(n + 2), w, wide(n + 3), n % 3);
            if (result == null) sum++;
            else sum = sum * 31 + result.a() + result.b() + (long) (result.c() + result.d()) + result.counts()[0]
                    + (result.tag() == null ? 0 : result.tag().name().hashCode() + result.tag().rank());
        }
        System.out.println("wide " + sum);

        Tag tag = null;
        for (int n = 0; n < 200_000; n++) {
            try {
                for (Step step : STEPS) sum = sum * 31 + ((tag = step.apply(tag, n)) == null ? 1 : tag.rank() + (int) tag.weight());
            } catch (IllegalStateException e) {
                System.out.println(e.getMessage() + " " + tag);
            }
        }
        System.out.println("dispatched " + sum);

        Tag[] flat = new Tag[20_000];
        Arrays.setAll(flat, n -> n % 7000 == 6999 ? null : new Tag("n" + n, (byte) n, n));
        Object[] boxed = new Object[flat.length];
        Tag[] back = new Tag[flat.length];
        System.arraycopy(flat, 0, boxed, 0, flat.length);
        boxed[15_000] = "not a tag";
        try {
            System.arraycopy(boxed, 0, back, 0, boxed.length);
        } catch (ArrayStoreException e) {
            System.out.println("copied up to " + Arrays.mismatch(flat, back) + ": " + back[14_999] + " " + back[6999]);
        }
    }
}
