import flatjvm.*;

/** Reaches flat fields and arrays from flat_values.c. */
public class FlatValues {
    @ValueClass
    record Pair(long number, String text) {}

    Pair nullable;
    @NullRestricted Pair required = new Pair(1, "one");

    /** Moves the element to both fields, and the old {@code required} to the element. */
    native void rotate(Pair[] array, int index);

    static native boolean same(Object left, Object right);

    static native void weaken(Object object);

    public static void main(String[] args) {
        System.loadLibrary("flat_values");
        var holder = new FlatValues();
        Pair[] pairs = {null, new Pair(2, "two")};
        holder.rotate(pairs, 1);
        System.out.println(holder.nullable + " " + holder.required + " " + pairs[1] + " " + same(pairs[1], new Pair(1, "one")));
        for (Runnable refused : new Runnable[] {() -> holder.rotate(pairs, 0), () -> weaken(pairs[1])}) {
            try {
                refused.run();
            } catch (RuntimeException e) {
                System.out.println(e.getClass().getName());
            }
        }
    }
}
