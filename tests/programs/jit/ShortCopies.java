import java.util.Arrays;

/** Copies of a short constant length, which compiled code does in pieces, also when the ranges overlap. */
public class ShortCopies {
    static int bytes(byte[] a, int from, int to) {
        System.arraycopy(a, from, a, to, 1);
        System.arraycopy(a, to, a, from + 1, 3);
        a[to + 2]++;
        System.arraycopy(a, from + 2, a, to, 7);
        int seen = a[to + 4];
        System.arraycopy(a, to + 1, a, from, 13);
        System.arraycopy(a, from, a, to, 32);
        System.arraycopy(a, to + 3, a, from, 33);
        return seen + a[from + 5];
    }

    static long others(char[] chars, float[] floats, long[] longs, boolean[] flags, int at) {
        System.arraycopy(chars, at, chars, 2, 5);
        System.arraycopy(floats, 1, floats, at, 3);
        System.arraycopy(longs, at, longs, at + 1, 4);
        flags[at] ^= true;
        System.arraycopy(flags, at, flags, 3, 6);
        return chars[4] + (long) floats[at + 2] + longs[at + 3] + (flags[3] ? 1 : 0);
    }

    /** Neither array needs to be allocated, unless the pieces hide their elements. */
    static int local(int seed) {
        short[] first = {(short) seed, 2, (short) -seed, 4, 5}, second = new short[6];
        second[1] = 9;
        System.arraycopy(first, 0, second, 1, 4);
        System.arraycopy(second, 3, first, 0, 1);
        return second[0] + second[1] * 3 + second[3] * 5 + second[4] * 7 + first[0];
    }

    static void shifts(int[] a, int[] b) {
        for (int i = 0; i < a.length - 3; i++) System.arraycopy(a, i, a, i + 1, 2);
        for (int i = 0; i < a.length - 3; i++) System.arraycopy(b, i, a, i, 1);
        for (int i = 0; i < a.length - 3; i += 2) System.arraycopy(a, i, b, i + 1, 2);
    }

    public static void main(String[] args) {
        byte[] a = new byte[64];
        char[] chars = new char[16];
        float[] floats = new float[16];
        long[] longs = new long[16];
        boolean[] flags = new boolean[16];
        int[] left = new int[70], right = new int[70];
        long hash = 0;
        for (int i = 0; i < 30_000; i++) {
            for (int k = 0; k < 64; k += 3) a[k] = (byte) (i + k);
            chars[i % 16] = (char) -i;
            floats[i % 16] = longs[i % 16] = left[i % 70] = right[i % 67] = i;
            hash = hash * 31 + bytes(a, i % 11, i % 17) + Arrays.hashCode(a) + others(chars, floats, longs, flags, i % 7) + local(i);
            shifts(left, right);
            hash += Arrays.hashCode(left) + Arrays.hashCode(right);
        }
        System.out.println(hash);
        try {
            bytes(a, 0, 40);
        } catch (ArrayIndexOutOfBoundsException e) {
            System.out.println(e.getMessage() + " " + Arrays.hashCode(a));
        }
    }
}
