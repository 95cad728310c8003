//! The JDK's own value classes.

use crate::support::Classes;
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
