import java.lang.ref.WeakReference;
import java.nio.*;
import java.nio.charset.StandardCharsets;
import java.util.*;

/** Short library methods that the VM replaces agree with the library, once hot and at their edges. */
public class LibraryQueries {
    static final Class<?>[] CLASSES = {int.class, long.class, void.class, Object.class, String.class, Comparable.class, int[].class, Object[].class, String[].class, Cloneable.class};
    static final Object[] OBJECTS = {null, "a", 1, new int[0], new String[0]};
    static final double[] NUMBERS = {0.0, -0.0, 1, -1, 2, 0.5, -2.5, 1e200, 1e-200, Double.NaN, 1 / 0.0, -1 / 0.0};
    static final ScopedValue<Integer> SCOPED = ScopedValue.newInstance();

    static int classes(Class<?> left, Class<?> right, Object object) {
        return (left.isAssignableFrom(right) ? 1 : 0) + (left.isInstance(object) ? 2 : 0) + (Comparable.class.isAssignableFrom(right) ? 4 : 0)
            + (left.isAssignableFrom(String.class) ? 8 : 0) + (int.class.isAssignableFrom(right) ? 16 : 0) + (left.getSuperclass() == null ? 32 : 0);
    }

    static long numbers(int i) {
        double x = NUMBERS[i % 12];
        long bits = i * 0x9E3779B97F4A7C15L;
        return Double.hashCode(Math.pow(x, 2)) + Double.hashCode(Math.pow(x, NUMBERS[4 + i / 12 % 2])) + Long.compress(bits, ~bits >> 7)
            + Long.expand(i, bits) + Integer.compress(-1, -1 << i) + Integer.expand(-i, (int) bits);
    }

    static void sorts(Random random, int length) {
        int[] ints = random.ints(length).map(i -> i >> length % 3 * 14).toArray();
        double[] doubles = random.doubles(length).map(d -> d < 0.1 ? NUMBERS[(int) (d * 120)] : d - 0.5).toArray();
        float[] floats = new float[length];
        for (int i = 0; i < length; i++) floats[i] = (float) doubles[i];
        Arrays.sort(ints, 1, length - 1);
        Arrays.sort(doubles);
        Arrays.sort(floats, 2, length);
        System.out.println(Arrays.hashCode(ints) + " " + Arrays.hashCode(doubles) + " " + Arrays.hashCode(floats));
    }

    public static void main(String[] args) throws Exception {
        long classes = 0, numbers = 0, references = 0;
        Object referent = new Object();
        var reference = new WeakReference<>(referent);
        for (int i = 0; i < 30_000; i++) {
            classes = classes * 31 + classes(CLASSES[i % 10], CLASSES[i / 10 % 10], OBJECTS[i / 100 % 5]);
            numbers = numbers * 31 + numbers(i);
            if (i == 25_000) reference.clear();
            references += (reference.refersTo(referent) ? 1 : 0) + (reference.refersTo(null) ? 100 : 0) + (reference.refersTo(new Object()) ? 7 : 0);
            references += ScopedValue.where(SCOPED, i & 3).call(() -> SCOPED.get() + SCOPED.get());
        }
        System.out.println(classes + " " + numbers + " " + references);
        try {
            classes(String.class, null, null);
        } catch (NullPointerException e) {
            System.out.println("null refused");
        }

        Random random = new Random(3);
        for (int length : new int[] {3, 100, 515, 4000, 4001}) sorts(random, length);

        long texts = 0;
        for (int i = 0; i < 400; i++) {
            StringBuilder builder = new StringBuilder();
            random.ints(i % 150, 0, 4).forEach(k -> builder.append("abé\u6161".charAt(k)));
            String text = builder.toString(), part = text.substring(text.length() - Math.min(text.length(), i % 6));
            texts = texts * 31 + text.indexOf(part) + 3 * text.indexOf("aéb", i % 40) + 5 * text.indexOf("\u6161\u6161a") + builder.indexOf(part, i % 9);
            texts = texts * 31 + text.compareTo(text.replace("ba", "b\u6261")) + text.compareTo(text + "\u6161");
            ByteBuffer bytes = ByteBuffer.allocate(200), direct = ByteBuffer.allocateDirect(300);
            StandardCharsets.ISO_8859_1.newEncoder().encode(CharBuffer.wrap(text.toCharArray()), bytes, true);
            direct.put(i % 50, bytes.array()).put(i % 20, text.getBytes(StandardCharsets.ISO_8859_1)).put(1, direct, 9, 100);
            texts = texts * 31 + bytes.position() + direct.hashCode();
        }
        System.out.println(texts);
    }
}
