//! The JDK's own value classes, and what JEP 401 adds to its library.

use crate::support::{Classes, jdk_tool, run};
use crate::{ATTEMPT, MODES, assert_lines};

const MIGRATING: &str = r#"
    import java.io.*;
    import java.time.*;
    import java.time.chrono.*;

    ATTEMPT

    record Row(Integer count, Optional<String> note, LocalDateTime when) implements Serializable {}

    static boolean same(Object a, Object b) { return a == b; }

    static Object copy(Object object) throws Exception {
        var bytes = new ByteArrayOutputStream();
        try (var out = new ObjectOutputStream(bytes)) { out.writeObject(object); }
        return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    static Object[] samples() {
        var when = LocalDateTime.of(2024, 2, 29, 12, 30, 1);
        return new Object[] {
            (byte) 1, (short) 1000, 1000, 1000L, 1f, 1.0, true, 'é', Optional.of("x"), OptionalInt.of(1),
            OptionalLong.of(1), OptionalDouble.of(1), Duration.ofDays(1), Instant.ofEpochSecond(9), when,
            when.toLocalDate(), when.toLocalTime(), MonthDay.from(when), when.atOffset(ZoneOffset.UTC),
            when.toLocalTime().atOffset(ZoneOffset.UTC), Period.ofDays(1), Year.of(1), YearMonth.from(when),
            when.atZone(ZoneOffset.UTC), HijrahDate.from(when), JapaneseDate.from(when), MinguoDate.from(when),
            ThaiBuddhistDate.from(when)};
    }

    void main() throws Exception {
        var isValue = Class.class.getMethod("isValue");
        var values = new HashSet<Class<?>>();
        int same = 0;
        for (int i = 0; i < samples().length; i++) {
            Object sample = samples()[i];
            if (!(sample instanceof Serializable) || copy(sample).equals(sample)) same += same(sample, samples()[i]) ? 1 : 0;
            for (Class<?> c = sample.getClass(); c != null; c = c.getSuperclass()) if ((boolean) isValue.invoke(c)) values.add(c);
        }
        IO.println(same + " " + values.size() + " " + isValue.invoke(Record.class) + " " + isValue.invoke(Row.class));
        attempt(() -> { synchronized (samples()[2]) { return "locked"; } });

        Integer[] numbers = IntStream.range(0, 30_000).map(i -> i * 7919 % 30_011).boxed().toArray(Integer[]::new);
        Arrays.sort(numbers);
        Map<Integer, Long> counts = Arrays.stream(numbers).collect(Collectors.groupingBy(i -> i % 3, TreeMap::new, Collectors.counting()));
        IO.println(String.format("%s %d %s", counts, numbers[29_999], Arrays.equals(numbers, (Object[]) copy(numbers))));
        IO.println(copy(new Row(1000, null, LocalDateTime.parse("2024-02-29T12:30").plusYears(1))));
    }"#;

#[test]
fn the_jdks_classes_migrate_only_under_preview() {
    let classes = Classes::from_source("Main", &MIGRATING.replace("ATTEMPT", ATTEMPT));
    let unchanged = classes.run(&["Main"]);
    let unchanged: Vec<_> = unchanged.success().lines().collect();
    assert_eq!(unchanged[..2], ["2 0 false false", "locked"]);
    assert_eq!(unchanged[3], "Row[count=1000, note=null, when=2025-02-28T12:30]");
    let refusal = "java.lang.IdentityException: Cannot synchronize on an instance of value class java.lang.Integer";
    for mode in MODES {
        let outcome = classes.run(&[mode, "--enable-preview", "Main"]);
        assert_lines(outcome.success(), &["28 30 true false", refusal, unchanged[2], unchanged[3]]);
    }
}

#[test]
fn access_flags_tell_of_identity_only_under_preview() {
    let source = r#"import java.lang.reflect.*;
        static final class Nested {}
        void main() throws Exception {
            for (var type : List.of(String.class, Nested.class, int[].class, Integer.class, Runnable.class, int.class)) {
                IO.println((type.getModifiers() & 0x20) + " " + type.accessFlags());
            }
            IO.println(Integer.class.getDeclaredField("value").accessFlags());
            Arrays.stream(AccessFlag.values()).skip(AccessFlag.MODULE.ordinal() + 1).forEach(flag ->
                IO.println(flag + " " + flag.mask() + " " + new TreeSet<>(flag.locations())));
        }"#;
    let classes = Classes::from_source("Main", source);
    let on_hotspot = run(jdk_tool("java").arg("-cp").arg(classes.path()).arg("Main"));
    assert_eq!(classes.run(&["Main"]).success(), on_hotspot.success());
    let expected = [
        "32 [PUBLIC, FINAL, IDENTITY]",
        "32 [STATIC, FINAL, IDENTITY]",
        "32 [PUBLIC, FINAL, IDENTITY, ABSTRACT]",
        "0 [PUBLIC, FINAL]",
        "0 [PUBLIC, INTERFACE, ABSTRACT]",
        "0 [PUBLIC, FINAL, ABSTRACT]",
        "[PRIVATE, FINAL, STRICT_INIT]",
        "IDENTITY 32 [CLASS, INNER_CLASS]",
        "STRICT_INIT 2048 [FIELD]",
    ];
    assert_lines(classes.run(&["--enable-preview", "Main"]).success(), &expected);
}

const ARRAYS: &str = r#"
    ATTEMPT

    @flatjvm.ValueClass record Point(int x, String name) {}
    @flatjvm.ValueClass record Lazy(int x) { static { IO.println("initialized"); } }

    static Object call(String name, Object... arguments) throws Throwable {
        var methods = Arrays.stream(Class.forName("jdk.internal.value.ValueClass").getMethods());
        return methods.filter(it -> it.getName().equals(name)).findFirst().get().invoke(null, arguments);
    }

    static long sum(Point[] points) {
        long sum = 0;
        for (int i = 0; i < points.length; i++) sum += (points[i] = new Point(points[i].x() + 1, "p")).x();
        return sum;
    }

    void main() throws Throwable {
        Point first = new Point(0, "first");
        Point[][] arrays = {
            (Point[]) call("newNullRestrictedAtomicArray", Point.class, 9, first),
            (Point[]) call("newNullRestrictedNonAtomicArray", Point.class, 9, first),
            (Point[]) call("newNullableAtomicArray", Point.class, 9),
            (Point[]) call("newReferenceArray", Point.class, 9)};
        long sum = 0;
        for (int i = 0; i < 40_000; i++) {
            System.arraycopy(arrays[i % 4], 0, arrays[(i + 1) % 4], 0, 9);
            sum += sum(arrays[(i + 1) % 4]);
            if (i % 10_000 == 0) System.gc();
        }
        IO.println(sum);
        for (Point[] array : arrays) {
            Object[] copy = {array.clone()};
            IO.println((array.getClass() == Point[].class) + " " + call("isFlatArray", copy) + " "
                + call("isNullRestrictedArray", copy) + " " + call("isAtomicArray", copy));
        }
        attempt(() -> arrays[0][0] = null);
        attempt(() -> call("newNullRestrictedAtomicArray", Point.class, 1, null));
        attempt(() -> call("newNullRestrictedAtomicArray", Point.class, 1, "text"));
        attempt(() -> call("newReferenceArray", String.class, 1));
        attempt(() -> ((Object[]) call("newReferenceArray", Lazy.class, 1))[0] == (new Lazy[1])[0]);
    }"#;

#[test]
fn the_internal_factories_make_each_layout() {
    let classes = Classes::from_source("Main", &ARRAYS.replace("ATTEMPT", ATTEMPT));
    for mode in MODES {
        let is_flat = mode != "-XX:-FlattenValues";
        let [restricted, nullable] = [true, false].map(|refuses_null| format!("true {is_flat} {refuses_null} true"));
        let expected = [
            "7200180000",
            &restricted,
            &restricted,
            &nullable,
            "true false false true",
            "java.lang.NullPointerException: Cannot store null in a null-restricted array",
            "java.lang.NullPointerException: Initial value is null",
            "java.lang.IllegalArgumentException: The initial value is not of the class Main$Point",
            "java.lang.IllegalArgumentException: java.lang.String is not a concrete value class",
            "true",
        ];
        let export = "--add-exports=java.base/jdk.internal.value=ALL-UNNAMED";
        let outcome = classes.run(&[mode, "--enable-preview", export, "Main"]);
        assert_lines(outcome.success(), &expected);
        assert_eq!(outcome.stderr, "");
    }
}
