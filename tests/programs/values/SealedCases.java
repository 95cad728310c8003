import flatjvm.ValueClass;

/** Values of several classes that meet where paths join, and are then matched, kept, compared or carried on. */
public class SealedCases {
    sealed interface Token {}
    @ValueClass record Whole(int value) implements Token {}
    @ValueClass record Real(float value, long scale) implements Token {}
    @ValueClass record Word(String text, Whole length) implements Token {}
    @ValueClass record End() implements Token {}

    static final Token END = new End();
    static Token kept;

    static Token read(int n, boolean mayBeNull) {
        if (mayBeNull && n % 11 == 0) return null;
        return switch (n % 4) {
            case 0 -> new Whole(n);
            case 1 -> new Real(n / 4f, -n);
            case 2 -> new Word("word", new Whole(n & 7));
            default -> END;
        };
    }

    static long weigh(Token token) {
        return switch (token) {
            case null -> -1;
            case Whole(int value) -> value;
            case Real(float value, long scale) -> (long) value + scale;
            case Word(String text, Whole(int length)) -> text.length() * length;
            case End end -> 100;
        };
    }

    static long sum(int count, int[] table, boolean mayBeNull) {
        long total = 0;
        Token last = END;
        for (int n = 0; n < count; n++) {
            Token token = read(n, mayBeNull);
            try {
                total += table[n % 13];
            } catch (ArrayIndexOutOfBoundsException e) {
                total += String.valueOf(token).length() + String.valueOf(last).length();
            }
            if (n % 101 == 100) kept = token;
            total += weigh(token) * 3 + weigh(last);
            if (n % 3 == 0) last = token;
        }
        return total + (java.util.Objects.equals(last, read(count - 3, mayBeNull)) ? 1 : 0);
    }

    public static void main(String[] args) {
        long total = 0;
        for (int n = 0; n < 300; n++) total += sum(200 + n, new int[13], false) + weigh(kept);
        System.out.println(total + " " + kept);
        for (int length = 12; length > 8; length--) System.out.println(sum(404 + length, new int[length], false));
        for (int n = 0; n < 300; n++) total += sum(200 + n, new int[13], true) + weigh(kept);
        System.out.println(total + " " + kept);
    }
}
