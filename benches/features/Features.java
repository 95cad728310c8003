import java.io.*;
import java.lang.invoke.*;
import java.lang.ref.WeakReference;
import java.lang.reflect.*;
import java.math.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.regex.*;
import java.util.stream.*;
import java.util.zip.*;
import javax.crypto.*;
import javax.crypto.spec.*;

/** Times one feature of the VM. With no argument, lists them; with a name, prints its warm nanoseconds per step. */
public class Features {
    /** Does {@code n} steps, and returns something that depends on them all. */
    interface Steps { long run(int n) throws Throwable; }
    interface SetUp { Steps get() throws Throwable; }

    static final Map<String, SetUp> ALL = new LinkedHashMap<>();
    static Object sink;

    interface Shape { int area(); }
    abstract static class Base implements Shape { abstract int sides(); }
    static class A extends Base { public int area() { return 1; } int sides() { return 3; } }
    static class B extends Base { public int area() { return 2; } int sides() { return 4; } }
    static class C extends Base { public int area() { return 3; } int sides() { return 5; } }
    static class D extends Base { public int area() { return 4; } int sides() { return 6; } }
    static class E extends Base { public int area() { return 5; } int sides() { return 7; } }
    static class F extends Base { public int area() { return 6; } int sides() { return 8; } }
    record Tree(Tree left, Tree right) {}
    public record Pair(int number, String name) implements Serializable {}

    static Base[] shapes() {
        Base[] kinds = {new A(), new B(), new C(), new D(), new E(), new F()};
        return IntStream.range(0, 64).mapToObj(i -> kinds[i * 7 % 6]).toArray(Base[]::new);
    }
    static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
    static Tree tree(int depth) { return depth == 0 ? null : new Tree(tree(depth - 1), tree(depth - 1)); }
    static int fail(int depth) { if (depth == 0) throw new IllegalStateException(); return fail(depth - 1) + 1; }
    public static int twice(int n) { return 2 * n; }
    static String text(int length, String alphabet) {
        Random random = new Random(1);
        StringBuilder text = new StringBuilder();
        while (text.length() < length) text.append(alphabet.charAt(random.nextInt(alphabet.length())));
        return text.toString();
    }
    static String words(int length) { return text(length, "abcdefghijklmnop  "); }
    static byte[] bytes(int length) { return words(length).getBytes(StandardCharsets.UTF_8); }
    static SetUp digest(String algorithm) {
        return () -> { byte[] a = bytes(16384); MessageDigest d = MessageDigest.getInstance(algorithm); return n -> { long s = 0; for (int i = 0; i < n; i++) s += d.digest(a)[0]; return s; }; };
    }
    static SetUp checksum(Checksum sum) {
        return () -> { byte[] a = bytes(16384); return n -> { for (int i = 0; i < n; i++) sum.update(a); return sum.getValue(); }; };
    }
    static SetUp cipher(String transformation, int nonceLength) {
        return () -> {
            byte[] plain = bytes(16384), secret = new byte[16400], nonce = new byte[nonceLength];
            Cipher cipher = Cipher.getInstance(transformation);
            var key = new SecretKeySpec(bytes(32), transformation.split("[/-]")[0]);
            return n -> {
                for (int i = 0; i < n; i++) {
                    nonce[0]++;
                    cipher.init(Cipher.ENCRYPT_MODE, key, transformation.contains("GCM") ? new GCMParameterSpec(128, nonce) : new IvParameterSpec(nonce));
                    cipher.doFinal(plain, 0, plain.length, secret);
                }
                return secret[0];
            };
        };
    }
    static long inParallel(int n, Steps steps) throws Throwable {
        FutureTask<Long> other = new FutureTask<>(() -> { try { return steps.run(n); } catch (Throwable e) { throw new Error(e); } });
        new Thread(other).start();
        return steps.run(n) + other.get();
    }

    static final class Handles {
        static final MethodHandle TWICE;
        static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(long[].class);
        static {
            try {
                TWICE = MethodHandles.lookup().findStatic(Features.class, "twice", MethodType.methodType(int.class, int.class));
            } catch (ReflectiveOperationException e) {
                throw new Error(e);
            }
        }
    }

    static void calls() {
        ALL.put("call-static", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s += fibonacci(12 + (i & 1)); return s; });
        ALL.put("call-virtual", () -> { Base[] a = shapes(); return n -> { long s = 0; for (int i = 0; i < n; i++) s += a[i & 63].sides(); return s; }; });
        ALL.put("call-interface", () -> { Shape[] a = shapes(); return n -> { long s = 0; for (int i = 0; i < n; i++) s += a[i & 63].area(); return s; }; });
        ALL.put("call-vm-native", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s += System.nanoTime(); return s; });
        ALL.put("call-jni", () -> { Inflater z = new Inflater(); return n -> { long s = 0; for (int i = 0; i < n; i++) s += z.getAdler(); return s; }; });
        ALL.put("type-switch", () -> { Object[] a = {1, "a", 2L, new A(), 3.0, List.of()}; return n -> { long s = 0; for (int i = 0; i < n; i++) s += switch (a[i % 6]) { case Integer x -> 1; case String x -> 2; case Shape x -> 3; case Collection<?> x -> 4; default -> 5; }; return s; }; });
        ALL.put("reflect-invoke", () -> { Method m = Features.class.getMethod("twice", int.class); return n -> { long s = 0; for (int i = 0; i < n; i++) s += (int) m.invoke(null, i); return s; }; });
        ALL.put("reflect-proxy", () -> { Shape p = (Shape) java.lang.reflect.Proxy.newProxyInstance(Features.class.getClassLoader(), new Class<?>[] {Shape.class}, (o, m, a) -> 1); return n -> { long s = 0; for (int i = 0; i < n; i++) s = s * 3 + p.area(); return s; }; });
        ALL.put("reflect-class", () -> { Object[] a = shapes(); return n -> { long s = 0; for (int i = 0; i < n; i++) { Class<?> c = a[i & 63].getClass(); s += (c.isInterface() || c.isArray() ? 1 : 0) + (c.getSuperclass().isAssignableFrom(c) ? 1 : 0); } return s; }; });
        ALL.put("handle-constant", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s = s * 3 + (int) Handles.TWICE.invokeExact(i); return s; });
        ALL.put("handle-variable", () -> { MethodHandle[] h = {Handles.TWICE, MethodHandles.filterReturnValue(Handles.TWICE, Handles.TWICE)}; return n -> { long s = 0; for (int i = 0; i < n; i++) s += (int) h[i & 1].invokeExact(i); return s; }; });
        ALL.put("handle-atomic", () -> { long[] a = new long[64]; return n -> { long s = 0; for (int i = 0; i < n; i++) s += (long) Handles.ELEMENT.getAndAdd(a, i & 63, 1L); return s; }; });
        ALL.put("throw-near", () -> n -> { long s = 0; for (int i = 0; i < n; i++) try { fail(1); } catch (IllegalStateException e) { s++; } return s; });
        ALL.put("throw-far", () -> n -> { long s = 0; for (int i = 0; i < n; i++) try { fail(40); } catch (IllegalStateException e) { s++; } return s; });
        ALL.put("throw-null", () -> { String[] a = {"a", null}; return n -> { long s = 0; for (int i = 0; i < n; i++) try { s += a[i & 1].length(); } catch (NullPointerException e) { s--; } return s; }; });
        ALL.put("throw-bounds", () -> { int[] a = {1}; return n -> { long s = 0; for (int i = 0; i < n; i++) try { s += a[i & 1]; } catch (ArrayIndexOutOfBoundsException e) { s--; } return s; }; });
        ALL.put("throw-cast", () -> { Object[] a = {"a", 1}; return n -> { long s = 0; for (int i = 0; i < n; i++) try { s += (Integer) a[i & 1]; } catch (ClassCastException e) { s--; } return s; }; });
        ALL.put("throw-kept", () -> n -> { long s = 0; for (int i = 0; i < n; i++) try { s += n / (i & 1); } catch (ArithmeticException e) { sink = e; } return s; });
        ALL.put("throw-parse", () -> { String[] a = {"12", "x"}; return n -> { long s = 0; for (int i = 0; i < n; i++) try { s += Integer.parseInt(a[i & 1]); } catch (NumberFormatException e) { s--; } return s; }; });
        ALL.put("stack-trace", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s += new Throwable().getStackTrace().length; return s; });
        ALL.put("class-define", () -> { byte[] file = Features.class.getResourceAsStream("Features$Pair.class").readAllBytes(); return n -> { long s = 0; for (int i = 0; i < n; i++) s += new ClassLoader() { Class<?> define() { return defineClass(null, file, 0, file.length); } }.define().getDeclaredMethods().length; return s; }; });
    }

    static void memory() {
        ALL.put("allocate-object", () -> n -> { for (int i = 0; i < n; i++) sink = new Pair(i, ""); return n; });
        ALL.put("allocate-array", () -> n -> { for (int i = 0; i < n; i++) sink = new int[i & 255]; return n; });
        ALL.put("allocate-large", () -> n -> { for (int i = 0; i < n; i++) sink = new byte[6 << 20]; return n; });
        ALL.put("allocate-matrix", () -> n -> { for (int i = 0; i < n; i++) sink = new int[4][4 + (i & 3)]; return n; });
        ALL.put("collect-trees", () -> { Tree[] live = new Tree[512]; return n -> { for (int i = 0; i < n; i++) live[(int) (Math.random() * 512)] = tree(12); return n; }; });
        ALL.put("weak-reference", () -> n -> { long s = 0; for (int i = 0; i < n; i++) { var r = new WeakReference<>(new Object()); sink = r; s += r.refersTo(null) ? 1 : 0; } return s; });
        ALL.put("identity-hash", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s += new Object().hashCode(); return s; });
        ALL.put("array-clone", () -> { int[] a = new int[20]; Object[] b = shapes(); return n -> { for (int i = 0; i < n; i++) { sink = a.clone(); sink = b.clone(); } return n; }; });
        ALL.put("array-copy-of", () -> { Shape[] a = shapes(); return n -> { for (int i = 0; i < n; i++) sink = Arrays.copyOf(a, 8 + (i & 15)); return n; }; });
        ALL.put("array-fill", () -> { int[] a = new int[4000]; return n -> { for (int i = 0; i < n; i++) Arrays.fill(a, i); return a[9]; }; });
        ALL.put("array-hash", () -> { byte[] a = bytes(2000); return n -> { long s = 0; for (int i = 0; i < n; i++) s += Arrays.hashCode(a); return s; }; });
        ALL.put("array-equals", () -> { byte[] a = bytes(2000), b = a.clone(); return n -> { long s = 0; for (int i = 0; i < n; i++) s += Arrays.equals(a, b) ? 1 : 0; return s; }; });
        ALL.put("array-sort", () -> { int[] a = new Random(1).ints(100_000).toArray(); return n -> { for (int i = 0; i < n; i++) Arrays.sort(a.clone()); return n; }; });
        ALL.put("array-sort-doubles", () -> { double[] a = new Random(1).doubles(100_000).toArray(); return n -> { for (int i = 0; i < n; i++) Arrays.sort(a.clone()); return n; }; });
        ALL.put("byte-buffer", () -> { ByteBuffer b = ByteBuffer.allocateDirect(4096); return n -> { long s = 0; for (int i = 0; i < n; i++) s += b.putLong(i & 1016, i).getInt(i & 508); return s; }; });
        ALL.put("buffer-copy", () -> { ByteBuffer b = ByteBuffer.allocateDirect(4096); byte[] a = bytes(100); return n -> { for (int i = 0; i < n; i++) b.put(i & 1023, a).get(i & 511, a); return a[0]; }; });
    }

    static void threads() {
        ALL.put("lock-alone", () -> { int[] c = {0}; return n -> { for (int i = 0; i < n; i++) synchronized (c) { c[0]++; } return c[0]; }; });
        ALL.put("lock-hashed", () -> { int[] c = {0}; c.hashCode(); return n -> { for (int i = 0; i < n; i++) synchronized (c) { c[0]++; } return c[0]; }; });
        ALL.put("lock-many", () -> { int[][] c = new int[64][1]; return n -> { for (int i = 0; i < n; i++) synchronized (c[i & 63]) { c[i & 63][0]++; } return c[0][0]; }; });
        ALL.put("lock-nested", () -> { Vector<Integer> v = new Vector<>(List.of(1, 2, 3)); return n -> { long s = 0; for (int i = 0; i < n; i++) synchronized (v) { s += v.get(i % v.size()) + v.firstElement(); } return s; }; });
        ALL.put("lock-buffer", () -> { StringBuffer b = new StringBuffer(); return n -> { for (int i = 0; i < n; i++) { b.setLength(0); b.append('a').append("bc").append(i & 7); } return b.length(); }; });
        ALL.put("lock-notify", () -> { int[] c = {0}; return n -> { for (int i = 0; i < n; i++) synchronized (c) { c[0]++; c.notifyAll(); } return c[0]; }; });
        ALL.put("lock-contended", () -> { int[] c = {0}; return m -> inParallel(m, n -> { for (int i = 0; i < n; i++) synchronized (c) { c[0]++; } return c[0]; }); });
        ALL.put("lock-reentrant", () -> { Lock l = new ReentrantLock(); return n -> { for (int i = 0; i < n; i++) { l.lock(); l.unlock(); } return n; }; });
        ALL.put("thread-local", () -> { ThreadLocal<Integer> l = ThreadLocal.withInitial(() -> 1); return n -> { long s = 0; for (int i = 0; i < n; i++) s += l.get(); return s; }; });
        ALL.put("scoped-value", () -> { ScopedValue<Integer> v = ScopedValue.newInstance(); return n -> ScopedValue.where(v, 1).call(() -> { long s = 0; for (int i = 0; i < n; i++) s = s * 3 + v.get(); return s; }); });
        ALL.put("clock", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s += System.currentTimeMillis(); return s; });
        ALL.put("thread-start", () -> n -> { for (int i = 0; i < n; i++) { Thread t = new Thread(() -> {}); t.start(); t.join(); } return n; });
        ALL.put("thread-queue", () -> { var q = new ArrayBlockingQueue<Integer>(64); var turn = new AtomicInteger(); return m -> inParallel(m, n -> { boolean puts = turn.getAndIncrement() % 2 == 0; for (int i = 0; i < n; i++) if (puts) q.put(i); else q.take(); return n; }); });
    }

    static void strings() {
        ALL.put("string-concat", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s += ("item " + i + " of " + n).length(); return s; });
        ALL.put("string-builder", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s += new StringBuilder().append("item ").append(i).append(',').append("and some more").toString().length(); return s; });
        ALL.put("string-format", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s += String.format("%s %05d %.2f", "a", i, i / 3.0).length(); return s; });
        ALL.put("string-equals", () -> { String[] a = {words(24), words(24), words(500), words(500)}; return n -> { long s = 0; for (int i = 0; i < n; i++) s += a[i & 3].equals(a[i & 3 ^ 1]) ? 1 : 0; return s; }; });
        ALL.put("string-compare", () -> { String[] a = {words(24), words(25), words(500), words(501)}; return n -> { long s = 0; for (int i = 0; i < n; i++) s += a[i & 3].compareTo(a[i & 3 ^ 1]); return s; }; });
        ALL.put("string-search", () -> { String t = words(2000) + "needle!"; return n -> { long s = 0; for (int i = 0; i < n; i++) s += t.indexOf("needle", i & 7) + t.indexOf('!', i & 7); return s; }; });
        ALL.put("string-encode", () -> { String t = words(2000); return n -> { long s = 0; for (int i = 0; i < n; i++) s += new String(t.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8).length(); return s; }; });
        ALL.put("string-chars", () -> { String t = words(2000); return n -> { long s = 0; for (int i = 0; i < n; i++) s += new String(t.toCharArray()).length(); return s; }; });
        ALL.put("string-wide", () -> { String t = text(2000, "aбвг中 "); return n -> { long s = 0; for (int i = 0; i < n; i++) { for (int k = 0; k < t.length(); k++) s += t.charAt(k); s += t.substring(i & 7).hashCode(); } return s; }; });
        ALL.put("string-wide-search", () -> { String t = text(2000, "aбвг中 "), u = t + "игла", v = t + "иглы"; return n -> { long s = 0; for (int i = 0; i < n; i++) s += u.indexOf("игла", i & 7) + u.indexOf("pin", i & 7) + u.compareTo(v); return s; }; });
        ALL.put("string-latin", () -> { var t = java.nio.CharBuffer.wrap(words(2000).toCharArray()); var e = StandardCharsets.ISO_8859_1.newEncoder(); var b = ByteBuffer.allocate(2000); return n -> { for (int i = 0; i < n; i++) e.encode(t.clear(), b.clear(), false); return b.get(0); }; });
        ALL.put("string-split", () -> { String t = words(200); return n -> { long s = 0; for (int i = 0; i < n; i++) s += t.split(" ").length; return s; }; });
        ALL.put("string-intern", () -> n -> { long s = 0; for (int i = 0; i < n; i++) s += Integer.toString(i & 4095).intern().length(); return s; });
        ALL.put("regex", () -> { Pattern p = Pattern.compile("\\b(a\\w+) +(\\w*p)\\b"); String t = words(1000); return n -> { long s = 0; for (int i = 0; i < n; i++) s += p.matcher(t).results().count(); return s; }; });
    }

    static void library() {
        ALL.put("list", () -> n -> { long s = 0; for (int i = 0; i < n; i++) { List<Integer> l = new ArrayList<>(); for (int k = 0; k < 200; k++) l.add(k); for (int k : l) s += k; } return s; });
        ALL.put("hash-map", () -> { Map<Integer, Integer> m = new HashMap<>(); return n -> { for (int i = 0; i < n; i++) m.merge(i * 31 & 16383, 1, Integer::sum); return m.size(); }; });
        ALL.put("tree-map", () -> { Map<Integer, Integer> m = new TreeMap<>(); return n -> { for (int i = 0; i < n; i++) m.put(i * 7919 & 16383, i); return m.size(); }; });
        ALL.put("concurrent-map", () -> { Map<Pair, Integer> m = new ConcurrentHashMap<>(); return n -> { for (int i = 0; i < n; i++) m.merge(new Pair(i & 1023, "key"), 1, Integer::sum); return m.size(); }; });
        ALL.put("stream", () -> { List<Pair> l = IntStream.range(0, 500).mapToObj(i -> new Pair(i, "n" + i % 9)).toList(); return n -> { long s = 0; for (int i = 0; i < n; i++) s += l.stream().filter(p -> p.number() % 3 > 0).collect(Collectors.groupingBy(Pair::name, Collectors.summingInt(Pair::number))).size(); return s; }; });
        ALL.put("math", () -> n -> { double s = 0; for (int i = 1; i <= n; i++) s += Math.sin(i * 1e-3) + Math.log(i) + Math.exp(-i * 1e-6) + Math.pow(i, 0.3); return (long) s; });
        ALL.put("math-other", () -> n -> { double s = 0; for (int i = 1; i <= n; i++) s += Math.log10(i) + Math.cbrt(i) + Math.tanh(i * 1e-6) + Math.atan2(i, 7); return (long) s; });
        ALL.put("math-square", () -> n -> { double s = 0; for (int i = 1; i <= n; i++) s += Math.pow(i, 2) + Math.pow(i, 0.5); return (long) s; });
        ALL.put("math-exact", () -> n -> { long s = 0; for (int i = 1; i <= n; i++) s = Math.addExact(s >> 9, Math.multiplyExact((long) i, 0x1_0000_0001L)) + Math.multiplyExact(i & 1023, 77) + Math.round(i * 0.3); return s; });
        ALL.put("math-bits", () -> n -> { long s = 1; for (int i = 1; i <= n; i++) s += Long.reverse(s) + Long.compress(s, 0x5555_3333_0f0fL + i) + Long.remainderUnsigned(s, i) + Integer.expand(i, (int) s); return s; });
        ALL.put("big-integer", () -> { BigInteger a = new BigInteger(2048, new Random(1)); return n -> { for (int i = 0; i < n; i++) sink = a.multiply(a.add(BigInteger.ONE)); return n; }; });
        ALL.put("big-power", () -> { BigInteger a = new BigInteger(1024, new Random(1)), m = a.shiftRight(3).setBit(0); return n -> { for (int i = 0; i < n; i++) sink = a.modPow(a, m); return n; }; });
        ALL.put("big-divide", () -> { BigInteger a = new BigInteger(4096, new Random(1)), b = a.shiftRight(2100); return n -> { for (int i = 0; i < n; i++) sink = a.shiftLeft(i & 31).divide(b); return n; }; });
        ALL.put("sha-256", digest("SHA-256"));
        ALL.put("sha-512", digest("SHA-512"));
        ALL.put("sha-3", digest("SHA3-256"));
        ALL.put("md5", digest("MD5"));
        ALL.put("aes-gcm", cipher("AES/GCM/NoPadding", 12));
        ALL.put("aes-cbc", cipher("AES/CBC/PKCS5Padding", 16));
        ALL.put("aes-ctr", cipher("AES/CTR/NoPadding", 16));
        ALL.put("chacha-poly", cipher("ChaCha20-Poly1305", 12));
        ALL.put("base-64", () -> { byte[] a = bytes(6000); return n -> { long s = 0; for (int i = 0; i < n; i++) s += Base64.getDecoder().decode(Base64.getEncoder().encode(a)).length; return s; }; });
        ALL.put("crc-32", checksum(new CRC32()));
        ALL.put("crc-32c", checksum(new CRC32C()));
        ALL.put("adler-32", checksum(new Adler32()));
        ALL.put("serialize", () -> n -> { long s = 0; for (int i = 0; i < n; i++) { var b = new ByteArrayOutputStream(); try (var out = new ObjectOutputStream(b)) { out.writeObject(new ArrayList<>(List.of(new Pair(i, "a"), i))); } s += new ObjectInputStream(new ByteArrayInputStream(b.toByteArray())).readObject().hashCode(); } return s; });
        ALL.put("file", () -> { Path p = Files.createTempFile("features", ""); p.toFile().deleteOnExit(); Files.writeString(p, text(65536, "abcdefghijklmnopqrstuvwxyz \n")); return n -> { long s = 0; for (int i = 0; i < n; i++) try (var lines = Files.newBufferedReader(p)) { while (lines.readLine() != null) s++; } return s; }; });
        ALL.put("socket", () -> { var server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress()); var out = new Socket(server.getInetAddress(), server.getLocalPort()); var in = server.accept(); out.setTcpNoDelay(true); byte[] a = bytes(512); return n -> { long s = 0; for (int i = 0; i < n; i++) { out.getOutputStream().write(a); s += in.getInputStream().readNBytes(a, 0, a.length); } return s; }; });
    }

    public static void main(String[] args) throws Throwable {
        calls();
        memory();
        threads();
        strings();
        library();
        if (args.length == 0) {
            ALL.keySet().forEach(System.out::println);
            return;
        }
        Steps steps = ALL.get(args[0]).get();
        List<Double> times = new ArrayList<>();
        long end = System.nanoTime() + Long.getLong("millis", 1500) * 1_000_000;
        // Batches grow to about two milliseconds, so that the loop's method is called often enough to be compiled.
        for (int n = 1; System.nanoTime() < end; ) {
            long start = System.nanoTime();
            sink = steps.run(n);
            long time = System.nanoTime() - start;
            times.add((double) time / n);
            if (time < 2_000_000 && n < 1 << 30) n *= 2;
        }
        // The mean, since collections are part of the cost.
        System.out.println(times.stream().skip(times.size() * 2 / 3).mapToDouble(t -> t).average().orElseThrow());
    }
}
