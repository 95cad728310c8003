import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.List;

/** Calls each method with nulls and zeros, and prints its name and the message of what it throws. */
class Nulls {
    static Nulls shared;
    static int position;
    Nulls next;
    int count;
    long[] longs;
    Nulls[] children = new Nulls[400];

    static Nulls none(String a, Object[] b, StringBuilder c, List<?> d, long e) { return null; }
    static int zero() { return 0; }
    static Nulls ring() { Nulls it = new Nulls(); it.next = it; return it; }

    void loadInt(int[] a) { count = a[0]; }
    void loadBoolean(long pad, boolean[] a) { if (a[0]) count++; }
    void loadObject(double pad, int more, Object[] a) { a[0].toString(); }
    void storeLong() { longs[1] = 2; }
    void storeChar(char[] a) { a[1] = 'c'; }
    void compound(short[] a) { a[1] += 2; }
    void length() { int[][] a = new int[1][]; count = a[0].length; }
    void rethrow(Error e) { throw e; }
    void lock() { synchronized (next) { count++; } }
    void assign() { next.longs = null; }
    void increment() { shared.count++; }
    void constant() { count = ((Nulls) null).count; }
    void cast(Object o) { ((String) o).regionMatches(0, "", 1, 2); }
    void callInterface(List<String> list) { list.add(0, ""); }
    void callArray(String[] a) { a.clone(); }
    void result() { none(null, null, null, null, 0).hashCode(); }
    void fieldOfResult() { ring().next.longs[0] = 1; }
    void longChain() { Nulls it = ring(); count = it.next.next.next.next.next.next.longs.length; }
    void indices(int i) { int[] at = {1}; children[at[i]].count = 1; }
    void largeIndex() { children[300].count = 1; }
    void fieldIndex() { children[position].count = 1; }
    void callIndex() { children[zero()].count = 1; }
    void computedIndex(int i) { children[i + 1].count = 1; }
    void deepArray() { Object[][][][][][] a = new Object[1][1][1][1][1][1]; a[0][0][0][0][0][0].toString(); }
    void fieldOfNew() { new Nulls().next.count = 1; }
    void elementOfEither(boolean flag) { (flag ? shared.children : children)[0].count = 1; }
    void either(boolean flag) { (flag ? next : shared).count = 1; }
    void fieldOfEither(boolean flag) { (flag ? next : this).next.count = 1; }
    void overwritten(String s) { s = null; s.length(); }
    void overwrittenOnOnePath(String s, boolean flag) { if (flag) s = ""; s.length(); }
    void overwrittenOnTheOther(String s, boolean flag) { if (!flag) count++; else s = ""; s.length(); }
    void overwrittenLater(String s) { while (count < 2) { s.length(); s = ""; } }
    void inHandler(String s) { s = null; try { count /= count; } catch (ArithmeticException e) { s.length(); } }
    void inSwitch(String s, int i) { switch (i) { case 0 -> s.length(); case 1 -> s = ""; default -> count++; } }
    void unbox(Integer boxed) { count = boxed; }
    void assigned(Nulls a) { (a = next).count = 1; }

    public static void main(String[] arguments) throws Exception {
        for (Method method : Nulls.class.getDeclaredMethods()) {
            if (method.getModifiers() != 0) continue;
            Object[] zeros = new Object[method.getParameterCount()];
            for (int i = 0; i < zeros.length; i++) {
                zeros[i] = java.lang.reflect.Array.get(java.lang.reflect.Array.newInstance(method.getParameterTypes()[i], 1), 0);
            }
            try {
                method.invoke(new Nulls(), zeros);
            } catch (InvocationTargetException e) {
                System.out.println(method.getName() + " " + e.getCause().getMessage());
            }
        }
    }
}
