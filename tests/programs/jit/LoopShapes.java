import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SplittableRandom;

/**
 * Runs loops that can be merged, peeled, unrolled or vectorized, and their near misses, first on ordinary arguments
 * and then on overlapping arrays, extreme numbers and bounds that fail. Prints a digest of all that each one did.
 */
public class LoopShapes {
    static final int LENGTH = 150;
    static final SplittableRandom RANDOM = new SplittableRandom(5);
    static final int[] INTS = {0, 1, -1, Integer.MIN_VALUE, Integer.MAX_VALUE, 31, 32, 64, 255, -128};
    static final double[] DOUBLES = {0.0, -0.0, Double.NaN, 1 / 0.0, -1 / 0.0, 2147483648.0, -3e9, 2.5, 4.9e-324};

    static final class Data {
        int[] a = new int[LENGTH], b = new int[LENGTH], c = new int[LENGTH];
        long[] l = new long[LENGTH], m = new long[LENGTH];
        double[] d = new double[LENGTH], e = new double[LENGTH];
        float[] f = new float[LENGTH], g = new float[LENGTH];
        byte[] p = new byte[LENGTH], q = new byte[LENGTH];
        short[] s = new short[LENGTH];
        char[] t = new char[LENGTH];
        Object[] from = new Integer[LENGTH], to = new Number[LENGTH];
        Object box = a;
        long result;

        Data(boolean wild) {
            for (int i = 0; i < LENGTH; i++) {
                a[i] = number(wild);
                b[i] = number(wild);
                l[i] = (long) number(wild) << 32 ^ number(wild);
                m[i] = (long) number(wild) * number(wild);
                d[i] = real(wild);
                e[i] = real(wild);
                f[i] = (float) real(wild);
                g[i] = (float) real(wild);
                p[i] = (byte) (s[i] = (short) a[i]);
                q[i] = (byte) (t[i] = (char) b[i]);
                from[i] = i & 63;
            }
            if (wild && RANDOM.nextInt(3) == 0) {
                b = c = a;
                m = l;
                e = d;
                q = p;
            }
        }

        long digest() {
            long h = result;
            for (int i = 0; i < LENGTH; i++) {
                h = ((h * 31 + a[i]) * 31 + b[i]) * 31 + c[i];
                h = ((h * 31 + l[i]) * 31 + m[i]) * 31 + Double.doubleToLongBits(d[i]);
                h = (h * 31 + Double.doubleToLongBits(e[i])) * 31 + Float.floatToIntBits(f[i]);
                h = (((h * 31 + p[i]) * 31 + q[i]) * 31 + s[i]) * 31 + t[i];
                h = h * 31 + (to[i] == null ? -1 : to[i].hashCode()) ^ h >>> 29;
            }
            return h;
        }
    }

    static int number(boolean wild) {
        return wild && RANDOM.nextInt(4) == 0 ? INTS[RANDOM.nextInt(INTS.length)] : RANDOM.nextInt();
    }

    static double real(boolean wild) {
        return wild && RANDOM.nextInt(4) == 0 ? DOUBLES[RANDOM.nextInt(DOUBLES.length)] : RANDOM.nextDouble(-1e4, 1e4);
    }

    /** Ordinarily `10 <= lo <= hi <= LENGTH - 10`, and `1 <= k <= 9`. */
    interface Shape {
        void run(Data x, int lo, int hi, int k);
    }

    static final Map<String, Shape> SHAPES = new LinkedHashMap<>();

    static void shape(String name, Shape shape) {
        SHAPES.put(name, shape);
    }

    static void maps() {
        shape("fill", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.a[i] = k; });
        shape("fill down", (x, lo, hi, k) -> { for (int i = hi; i >= lo; i--) x.l[i] = i * 3L + k; });
        shape("pairs", (x, lo, hi, k) -> { for (int i = lo; i < hi; i += 2) { x.a[i] = k; x.a[i + 1] = ~k; } });
        shape("triples", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i += 3) { x.c[i] = x.a[i + 2]; x.c[i + 1] = x.a[i] + k; x.c[i + 2] = i; }
        });
        shape("byte quads", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i += 4) { x.p[i] = x.q[i + 3]; x.p[i + 1] = 7; x.p[i + 2] += k; x.p[i + 3] = (byte) i; }
        });
        shape("complex", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i += 2) {
                double re = x.d[i], im = x.d[i + 1];
                x.e[i] = re * re - im * im + k;
                x.e[i + 1] = 2 * re * im;
            }
        });
        shape("gaps", (x, lo, hi, k) -> { for (int i = lo; i < hi; i += 2) x.a[i] = k; });
        shape("evens", (x, lo, hi, k) -> { for (int i = lo / 2; i < hi / 2; i++) x.c[i] = x.a[2 * i] * k; });
        shape("shifted", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.b[i + k] = x.a[i] + 1; });
        shape("shifted back", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.b[i - k] = x.a[i] + 1; });
        shape("shifted down", (x, lo, hi, k) -> { for (int i = hi; i > lo; i--) x.b[i - k] = x.a[i] + x.a[i + 1]; });
        shape("store first", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) { x.a[i] = i; x.c[i] = x.b[i + k - 5]; } });
        shape("recurrence", (x, lo, hi, k) -> { int[] a = x.a; for (int i = lo; i < hi; i++) a[i] += a[i - 7]; });
        shape("far recurrence", (x, lo, hi, k) -> { int[] a = x.a; for (int i = lo; i < hi; i++) a[i] += a[i - 8]; });
        shape("reversed", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.c[i] = x.a[LENGTH - i]; });
        shape("scaled by element", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.c[i] += x.a[k + 40] * x.b[i]; });
        shape("int algebra", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) {
                int u = x.a[i], v = x.b[i];
                x.c[i] = (u << v ^ u >> k ^ u >>> 3) * Math.abs(v) - Math.min(u, -v) + Integer.rotateLeft(u, v);
            }
        });
        shape("long algebra", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) x.l[i] = (x.l[i] >> 7) * x.m[i] + (x.m[i] >> x.a[i]) + (long) x.a[i] * x.b[i];
        });
        shape("long extremes", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) x.l[i] = Math.max(Math.abs(x.l[i]), Long.rotateLeft(x.m[i], k)) >>> k;
        });
        shape("constant divisor", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.c[i] = x.a[i] / 7 + x.b[i] % -12; });
        shape("divisor", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.c[i] = x.a[i] / k + x.b[i] % k; });
        shape("stencil", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) x.e[i] = x.d[i] + 0.1 * k * (x.d[i - 1] - 2 * x.d[i] + x.d[i + 1]);
        });
        shape("double algebra", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) x.d[i] = Math.sqrt(Math.abs(x.d[i])) / -x.e[i] + Math.floor(x.e[i]);
        });
        shape("float extremes", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) { x.f[i] = Math.min(x.f[i], x.g[i]); x.d[i] = Math.max(x.d[i], x.e[i]); }
        });
        shape("to int", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.a[i] = (int) x.d[i] ^ (int) x.f[i] ^ (int) x.l[i]; });
        shape("to float", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) { x.f[i] = x.a[i] + (float) x.d[i]; x.e[i] = (double) x.b[i] * x.g[i]; }
        });
        shape("bytes", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.p[i] = (byte) (x.q[i - k] + k ^ 0x5a); });
        shape("shorts", (x, lo, hi, k) -> { for (int i = hi; i > lo; i--) x.s[i] = (short) (x.s[i] * k - x.t[i]); });
        shape("narrowing", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) { x.p[i] = (byte) ((x.q[i] & 255) + x.s[i] >> 1); x.t[i] = (char) (x.a[i] + x.t[i] >> 3); }
        });
        shape("clamp", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) { int v = x.a[i] >> 22; x.c[i] = v < -k ? 0 : v >= 255 ? 255 : v; }
        });
        shape("rectify", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.d[i] = x.f[i] >= 0 ? x.f[i] : k; });
        shape("stored if", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) if (!(x.d[i] < k)) x.c[i] = x.a[i] + 1; });
        shape("switched", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) if (k > 4) x.a[i]++; else x.l[i]--; });
    }

    static void reductions() {
        shape("sum", (x, lo, hi, k) -> { int r = k; for (int i = lo; i < hi; i++) r += x.a[i]; x.result = r; });
        shape("wide sum", (x, lo, hi, k) -> { long r = k; for (int i = hi; i > lo; i--) r -= x.a[i] ^ i; x.result = r; });
        shape("several", (x, lo, hi, k) -> {
            int product = 1, all = -1;
            long most = Long.MIN_VALUE;
            for (int i = lo; i < hi; i++) { product *= x.a[i] | 1; all &= x.p[i] | 1 << i; most = Math.max(most, x.l[i]); }
            x.result = product + all + most;
        });
        shape("least", (x, lo, hi, k) -> { int r = k; for (int i = lo; i < hi; i++) if (x.a[i] < r) r = x.a[i]; x.result = r; });
        shape("count", (x, lo, hi, k) -> { int r = 0; for (int i = lo; i < hi; i++) if (x.a[i] > k && x.l[i] < 0) r++; x.result = r; });
        shape("last", (x, lo, hi, k) -> { int r = 0; for (int i = lo; i < hi; i++) if (x.a[i] > k) r = i; x.result = r; });
        shape("hash", (x, lo, hi, k) -> { int r = k; for (int i = lo; i < hi; i++) r = 31 * r + x.p[i]; x.result = r; });
        shape("wide hash", (x, lo, hi, k) -> { long r = k; for (int i = hi; i > lo; i--) r = r * 1000003 + x.a[i] + 1; x.result = r; });
        shape("alternating", (x, lo, hi, k) -> { int r = k; for (int i = lo; i < hi; i++) r = x.a[i] - r; x.result = r; });
        shape("prefix", (x, lo, hi, k) -> { int r = k; for (int i = lo; i < hi; i++) x.c[i] = r += x.a[i]; });
        shape("real sum", (x, lo, hi, k) -> { double r = k; for (int i = lo; i < hi; i++) r += x.d[i]; x.e[0] = r; });
        shape("search", (x, lo, hi, k) -> {
            int i = lo, r = 0;
            for (; i < hi; i++) { r += x.a[i]; if (x.p[i] == k) break; }
            x.result = i * 31L + r;
        });
    }

    static void bounds() {
        shape("inclusive", (x, lo, hi, k) -> { for (int i = lo; i <= hi; i += 3) x.a[i - 1] += x.l[i + 2]; });
        shape("unequal", (x, lo, hi, k) -> { for (int i = lo; i != hi; i++) x.a[i] ^= k; });
        shape("meeting", (x, lo, hi, k) -> {
            for (int i = lo, j = hi; i < j; i++, j--) { int t = x.a[i]; x.a[i] = x.a[j]; x.a[j] = t; }
        });
        shape("two speeds", (x, lo, hi, k) -> { for (int i = lo, j = 0; i < hi; i += 7, j += 5) x.a[j + k] = x.b[i]; });
        shape("thirds", (x, lo, hi, k) -> { for (int i = hi / 3; i > lo / 3; i--) x.a[3 * i + k] -= i; });
        shape("long counter", (x, lo, hi, k) -> {
            long origin = k > 9 ? Long.MAX_VALUE - hi : 1L << 40;
            for (long i = origin + lo; i < origin + hi; i += 2) x.l[(int) (i - origin)] += i;
        });
        shape("test last", (x, lo, hi, k) -> { int i = lo; do { x.a[i] += x.b[i + 1]; } while (++i < hi); });
        shape("two limits", (x, lo, hi, k) -> { for (int i = lo; i < hi && i < 15 * k; i++) x.a[i] = x.b[i] + 1; });
        shape("which limit", (x, lo, hi, k) -> {
            int i = lo;
            for (; i < hi; i++) {
                if (i >= 15 * k) return;
                x.result += x.a[i];
            }
            x.a[0] = i;
        });
        shape("columns", (x, lo, hi, k) -> { for (int i = 0; i < hi / 9; i++) x.result += x.a[i * k + lo / 9]; });
        shape("nested", (x, lo, hi, k) -> { for (int i = lo; i < hi; i += 9) for (int j = i - k; j < i; j++) x.a[j] += x.b[i]; });
        shape("taps", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) for (int j = 0; j < 4; j++) x.c[i] += x.a[i + j] << j; });
        shape("invariant", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.l[i] += ((int[]) x.box)[k] / k; });
        shape("invariant after store", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) { x.l[i]++; x.result += x.a[k] % k; } });
        shape("invariant before loop", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i += 5) {
                x.l[i]++;
                int v = x.a[k] / k;
                for (int j = 0; j < k; j++) x.d[j] += v;
            }
        });
        shape("copy objects", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.to[i] = x.from[i - k]; });
        shape("fill objects", (x, lo, hi, k) -> { Object o = k == 3 ? null : x.from[20]; for (int i = lo; i < hi; i++) x.to[i] = o; });
        shape("sieve", (x, lo, hi, k) -> { for (int i = lo; i <= hi && k != 0; i += k) x.a[i] += x.l[i]; });
        shape("hash down", (x, lo, hi, k) -> { int r = k; for (int i = hi; i > lo; i--) r = r * -77 - x.a[i] + i; x.result = r; });
        shape("hash until", (x, lo, hi, k) -> {
            int r = k;
            for (int i = lo; i < hi && x.p[i] != k; i++) r = r * 33 + (x.a[i] > 0 ? x.b[i] : 1);
            x.result = r;
        });
        shape("hash if", (x, lo, hi, k) -> { int r = k; for (int i = lo; i < hi; i++) if (x.a[i] > 0) r = r * 33 + i; x.result = r; });
        shape("mirrored", (x, lo, hi, k) -> { for (int i = lo; i < hi; i++) x.e[LENGTH - i] = x.d[i] + x.l.length * i; });
        shape("window", (x, lo, hi, k) -> {
            for (int i = lo; i < hi - 4; i++) for (int y = 0; y < 2; y++) for (int z = -1; z <= 1; z++) x.c[i] += x.p[i + 4 * y + z];
        });
        shape("many invariants", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) {
                int v = x.a[i], w = ((((v * 3 + k) * 7 + lo) * 11 + hi) * 13 + k * k) * 19 + lo * hi;
                x.c[i] = (((((w ^ 101) + 103 & ~107) * 109 | 113) - (k << 9)) * (hi + k) >> (k & 7)) + (v > lo - k ? 127 : 131);
            }
        });
        shape("again", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) {
                int divisor = x.p[i] + 129 * k;
                if (x.a[i] > 0) x.l[i] = x.b[i] / divisor;
                x.c[i] = x.b[i] / divisor;
            }
        });
        shape("again later", (x, lo, hi, k) -> {
            for (int i = lo; i < hi; i++) {
                int divisor = x.p[i] + 129 * k, v = x.b[i];
                if (v % 8 != 0) x.l[i] = v / divisor;
                if (x.a[i] % 16 != 0) x.c[i] = v / divisor;
            }
        });
    }

    static long trial(Shape shape, int stage) {
        Data data = new Data(stage > 0);
        int lo = 10 + RANDOM.nextInt(20), hi = LENGTH - 10 - RANDOM.nextInt(stage > 0 ? 111 : 20), k = 1 + RANDOM.nextInt(9);
        if (stage > 1) {
            switch (RANDOM.nextInt(9)) {
                case 0 -> lo = RANDOM.nextInt(-3, 10);
                case 1 -> hi = LENGTH + RANDOM.nextInt(-10, 3);
                case 2 -> k = INTS[RANDOM.nextInt(INTS.length)];
                case 3 -> { hi = lo; k = 0; data.box = "not an array"; }
                case 4 -> { hi = lo; data.box = null; k = -1; }
                case 5 -> { lo = Integer.MAX_VALUE - 40; hi = Integer.MAX_VALUE; }
                case 6 -> { data.from = java.util.Arrays.copyOf(data.from, LENGTH, Object[].class); data.from[20] = "text"; }
                default -> {}
            }
        }
        try {
            shape.run(data, lo, hi, k);
        } catch (RuntimeException e) {
            data.result = data.result * 31 + e.getClass().getName().hashCode();
        }
        return data.digest();
    }

    public static void main(String[] args) {
        maps();
        reductions();
        bounds();
        SHAPES.forEach((name, shape) -> {
            StringBuilder line = new StringBuilder(name);
            for (int stage = 0; stage < 3; stage++) {
                Data scratch = new Data(false);
                long digest = 0;
                for (int n = 0; n < 60; n++) {
                    for (int warm = 0; warm < 10; warm++) shape.run(scratch, 10, LENGTH - 10, 1 + (n + warm) % 9);
                    digest = digest * 31 + trial(shape, stage);
                }
                line.append(' ').append(Long.toHexString(digest));
            }
            System.out.println(line);
        });
    }
}
