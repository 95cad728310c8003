import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.zip.CRC32;

/** Library methods that the VM has routines for give the library's results and exceptions, at every length. */
public class LibraryRoutines {
    static final Random RANDOM = new Random(7);

    static final class Twin implements Cloneable {
        long number = RANDOM.nextLong();
        String text = text("ab");

        Twin copy() throws Exception { return (Twin) clone(); }
    }

    static String text(String alphabet) {
        char[] units = new char[RANDOM.nextInt(RANDOM.nextBoolean() ? 8 : 150)];
        for (int i = 0; i < units.length; i++) units[i] = alphabet.charAt(RANDOM.nextInt(40) == 0 ? RANDOM.nextInt(alphabet.length()) : 0);
        return new String(units);
    }

    static String anyText() { return text(List.of("ab", "a\u00ff\u0080", "a\u0100\uffff").get(RANDOM.nextInt(3))); }
    static int index() { return RANDOM.nextInt(-2, 40); }
    static BigInteger big() { return new BigInteger(RANDOM.nextInt(1, 700), RANDOM); }

    static byte[] bytes() {
        byte[] bytes = new byte[RANDOM.nextInt(300)];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static void check(String name, int times, Callable<Object> action) {
        long sum = 0;
        for (int i = 0; i < times; i++) {
            String outcome;
            try {
                outcome = Arrays.deepToString(new Object[] {action.call()});
            } catch (Exception e) {
                outcome = e.getClass().getName();
            }
            for (int k = 0; k < outcome.length(); k++) sum = sum * 1_000_003 + outcome.charAt(k);
        }
        System.out.println(name + " " + Long.toHexString(sum));
    }

    static boolean isClose(double result, double strict) {
        return Double.compare(result, strict) == 0 || strict != 0 && Math.abs(result - strict) <= Math.ulp(strict);
    }

    public static void main(String[] args) {
        check("compare", 4000, () -> List.of(anyText().equals(anyText()), anyText().compareTo(anyText()), anyText().hashCode()));
        check("search", 4000, () -> List.of(anyText().indexOf(anyText(), index()), anyText().indexOf(text("ab")),
                anyText().indexOf("b\u00ff\u0100\uffff".charAt(RANDOM.nextInt(4)), index()), anyText().indexOf(-1)));
        check("recode", 4000, () -> new Object[] {new String(anyText().toCharArray()), anyText().getBytes(StandardCharsets.UTF_8),
                new String(bytes(), StandardCharsets.UTF_8), anyText() + anyText(), anyText().substring(index())});
        check("getChars", 4000, () -> {
            char[] units = new char[30];
            anyText().getChars(index(), index(), units, index());
            return units;
        });
        check("hash", 4000, () -> List.of(Arrays.hashCode(bytes()), Arrays.hashCode(anyText().toCharArray()),
                Arrays.hashCode(RANDOM.ints(RANDOM.nextInt(99)).toArray())));
        check("mismatch", 4000, () -> List.of(Arrays.mismatch(anyText().toCharArray(), anyText().toCharArray()),
                Arrays.compare(text("ab").getBytes(), text("ab").getBytes()),
                Arrays.mismatch(text("ab").chars().asLongStream().toArray(), text("ab").chars().asLongStream().toArray())));
        check("copy", 4000, () -> Arrays.copyOfRange(anyText().split("b"), index() / 8, index() / 4 - 1));
        check("copy as", 4000, () -> Arrays.copyOf(new Object[] {"a", RANDOM.nextBoolean() ? "b" : 1}, index() / 8 - 1, String[].class));
        check("clone", 4000, () -> new Object[] {bytes().clone(), anyText().split("b").clone(), new Twin().copy().text});
        check("sort", 1500, () -> RANDOM.longs(RANDOM.nextInt(99), -50, 50).sorted().toArray());
        check("multiply", 1500, () -> List.of(big().multiply(big()).toString(32), big().shiftLeft(700).add(big()).pow(2).toString(32)));
        check("power", 150, () -> big().modPow(big(), big().setBit(0)).toString(32));
        check("crc", 2000, () -> {
            CRC32 crc = new CRC32();
            crc.update(RANDOM.nextInt());
            crc.update(ByteBuffer.allocateDirect(300).put(bytes()).flip());
            crc.update(bytes(), index(), index());
            return crc.getValue();
        });
        for (String name : List.of("SHA-1", "SHA-224", "SHA-256", "SHA-512")) {
            check(name, 600, () -> MessageDigest.getInstance(name).digest(bytes()));
        }
        double[] edges = {0.0, -0.0, 1, -1, 2, -2, 0.5, 3, -7.25, 1e300, Double.MIN_VALUE, Double.NaN, 1 / 0.0, -1 / 0.0};
        check("math", 4000, () -> {
            double x = edges[RANDOM.nextInt(edges.length)], y = edges[RANDOM.nextInt(edges.length)];
            return List.of(isClose(Math.pow(x, y), StrictMath.pow(x, y)), isClose(Math.sin(x), StrictMath.sin(x)),
                    isClose(Math.cos(x), StrictMath.cos(x)), isClose(Math.tan(x), StrictMath.tan(x)),
                    isClose(Math.exp(x), StrictMath.exp(x)), isClose(Math.log(x), StrictMath.log(x)));
        });
    }
}
