import flatjvm.NullRestricted;
import flatjvm.ValueClass;
import flatjvm.Values;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.function.UnaryOperator;

/** Reflection, deserialization and allocateInstance neither change a value nor put null where it cannot be. */
public class WithoutConstructors {
    @ValueClass
    record Point(int x, int y) implements Serializable {}

    @ValueClass
    static final class Money implements Serializable {
        final long cents;
        final Object owner;
        @NullRestricted final Point origin;

        Money(long cents, Object owner) {
            this.cents = cents;
            this.owner = owner;
            this.origin = new Point(1, (int) cents);
        }

        @Override
        public String toString() {
            return cents + " " + origin;
        }
    }

    /** Its readObject runs on a value that is filled half-way through. */
    @ValueClass
    static final class Checked implements Serializable {
        final int positive;

        Checked(int positive) {
            this.positive = positive;
        }

        private void readObject(ObjectInputStream in) throws Exception {
            if (positive != 0) throw new AssertionError("filled too early");
            in.defaultReadObject();
            if (positive <= 0) throw new AssertionError("not filled");
        }
    }

    /** Its constructor is hot, and leaves compiled code, between one field and the next. */
    @ValueClass
    static final class Slow {
        final long first, sum, last;

        Slow(int steps) {
            first = steps;
            long total = 0;
            for (int i = 0; i < steps; i++) total += i == 150_000 ? Long.parseLong("-1") : 1;
            sum = total;
            last = first + sum;
        }
    }

    /** Too wide to be flat. */
    @ValueClass
    record Huge(long a, long b, long c, long d, long e, long f, long g, long h, long i) {}

    @ValueClass
    static final class Wrapper {
        @NullRestricted final Huge huge = new Huge(1, 1, 1, 1, 1, 1, 1, 1, 1);
    }

    static final class Strict implements Serializable {
        private static final long serialVersionUID = 1;
        @NullRestricted Money money = new Money(5, null);
        @NullRestricted transient Wrapper wrapper = new Wrapper();
    }

    static final class Laxity implements Serializable {
        private static final long serialVersionUID = 1;
        Money money;
    }

    interface Action {
        Object run() throws Throwable;
    }

    static void attempt(String what, Action action) {
        try {
            System.out.println(what + ": " + action.run());
        } catch (Throwable e) {
            System.out.println(what + ": " + e.getClass().getName());
        }
    }

    @SuppressWarnings("unchecked")
    static <T> T copy(Object object, UnaryOperator<String> edit) throws Exception {
        var bytes = new ByteArrayOutputStream();
        try (var out = new ObjectOutputStream(bytes)) {
            out.writeObject(object);
        }
        byte[] edited = edit.apply(bytes.toString(StandardCharsets.ISO_8859_1)).getBytes(StandardCharsets.ISO_8859_1);
        return (T) new ObjectInputStream(new ByteArrayInputStream(edited)).readObject();
    }

    static <T> T copy(T object) throws Exception {
        return copy(object, text -> text);
    }

    static Object set(Class<?> type, String name, Object holder, Object value) throws Exception {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        field.set(holder, value);
        return field.get(holder);
    }

    public static void main(String[] args) throws Exception {
        Money money = new Money(7, null);
        attempt("set a value's field", () -> set(Money.class, "cents", money, 8L));
        attempt("setter handle", () -> {
            Field field = Money.class.getDeclaredField("origin");
            field.setAccessible(true);
            return MethodHandles.lookup().unreflectSetter(field);
        });
        attempt("set a flat field", () -> set(Strict.class, "money", new Strict(), money));
        attempt("set null", () -> set(Strict.class, "money", new Strict(), null));
        attempt("reflective constructor", () -> Money.class.getDeclaredConstructors()[0].newInstance(7, null) == money);

        attempt("record", () -> copy(new Point(3, 4)) == new Point(3, 4));
        attempt("class", () -> copy(money) == money);
        attempt("array", () -> Arrays.toString(copy(new Money[] {money, null, money, new Money(9, "text")})));
        attempt("restricted array", () -> Arrays.toString(copy(Values.newNullRestrictedArray(Money.class, 2, money))));
        attempt("transient field", () -> copy(new Strict()).money + " " + copy(new Strict()).wrapper.huge.i);
        attempt("null in the stream", () -> copy(new Laxity(), text -> text.replace("Laxity", "Strict")));
        Laxity ring = new Laxity();
        ring.money = new Money(3, ring);
        attempt("cycle from an object", () -> {
            Laxity copy = copy(ring);
            return copy.money + " " + (copy.money.owner == copy);
        });
        attempt("cycle from a value", () -> copy(ring.money));

        Money[] many = new Money[20_000];
        Arrays.setAll(many, i -> new Money(i, null));
        attempt("once hot", () -> Arrays.equals(many, copy(many)));

        Checked[] checked = new Checked[20_000];
        Arrays.setAll(checked, i -> new Checked(i + 1));
        attempt("readObject", () -> Arrays.equals(checked, copy(checked)));
        long total = 0;
        var constructor = Slow.class.getDeclaredConstructor(int.class);
        for (int i = 0; i < 30_000; i++) {
            int steps = i % 10_000 == 0 ? 100_000 + 4 * i : 2;
            total += new Slow(steps).last + constructor.newInstance(steps).last;
        }
        System.out.println("slow constructor: " + total);

        Field instance = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        var unsafe = (sun.misc.Unsafe) instance.get(null);
        int blanks = 0;
        for (int i = 0; i < 20_000; i++) {
            Strict blank = (Strict) unsafe.allocateInstance(Strict.class);
            if (blank.money.origin == new Point(0, 0) && blank.wrapper.huge.a == 0) blanks++;
        }
        System.out.println("allocateInstance: " + blanks);

        long offset = unsafe.objectFieldOffset(Checked.class.getDeclaredField("positive"));
        int filled = 0;
        for (int i = 0; i < 100_000; i++) {
            Checked buffer = (Checked) unsafe.allocateInstance(Checked.class);
            unsafe.putInt(buffer, offset, i);
            checked[0] = buffer;
            if (checked[0] == new Checked(i) && buffer.positive == i) filled++;
        }
        System.out.println("filled through Unsafe: " + filled);
    }
}
