//! What compiled code does with values, where printing the right result would not show it.

use report::{Action, Event};

use crate::assert_lines;
use crate::support::Classes;

const ALLOCATION: &str = r#"
import flatjvm.ValueClass;
import java.lang.management.ManagementFactory;
import java.util.function.*;

public class Allocation {
    @ValueClass record Point(long x, long y) {}
    sealed interface Outcome {}
    @ValueClass record Found(Point place) implements Outcome {}
    @ValueClass record Missing(int code) implements Outcome {}

    static final Point[] POINTS = new Point[64];
    static final java.util.List<UnaryOperator<Point>> STEPS = java.util.List.of(
        p -> new Point(p.x() + 1, p.y()), p -> new Point(p.y(), p.x()), p -> new Point(p.x() * 3, 1),
        p -> new Point(p.x(), -p.y()), p -> new Point(p.x() ^ 5, p.y()), p -> new Point(7, p.x()));

    static <T> T apart(T item, int depth) { return depth == 0 ? item : apart(item, depth - 1); }
    static <T> int countApart(T[] items, T wanted) {
        int count = 0;
        for (T item : items) count += wanted.equals(item) ? 1 : 0;
        return count;
    }
    static Outcome look(int n) { return n % 3 == 0 ? new Missing(n) : new Found(new Point(n, n)); }

    static long erasedCall(int n) { return apart(new Point(n, n), 3).x(); }
    static long erasedArray(int n) { return countApart(POINTS, new Point(n & 63, 0)); }
    static long erasedDispatch(int n) { return STEPS.get(n % 6).apply(new Point(n, n)).y(); }
    static long sealedResult(int n) {
        return switch (look(n)) { case Found found -> found.place().x(); case Missing missing -> missing.code(); };
    }
    static long kept(int n) { return (last = new Point(n, n)).hashCode(); }
    static Object last;

    static void report(String name, IntToLongFunction work) {
        var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long bytes = 0;
        for (int round = 0; round < 4; round++) {
            long before = threads.getCurrentThreadAllocatedBytes();
            for (int n = 0; n < 20_000; n++) work.applyAsLong(n);
            bytes = threads.getCurrentThreadAllocatedBytes() - before;
        }
        System.out.println(name + " " + bytes / 20_000);
    }

    public static void main(String[] args) {
        java.util.Arrays.setAll(POINTS, i -> new Point(i, 0));
        report("call", Allocation::erasedCall);
        report("array", Allocation::erasedArray);
        report("dispatch", Allocation::erasedDispatch);
        report("sealed", Allocation::sealedResult);
        report("kept", Allocation::kept);
    }
}"#;

#[test]
fn values_are_not_allocated_for_erased_calls_or_sealed_results() {
    let words = ["-Xbatch", "-XX:CompileCommand=dontinline,Allocation.*part", "Allocation"];
    let outcome = Classes::from_source("Allocation", ALLOCATION).run(&words);
    assert_lines(outcome.success(), &["call 0", "array 0", "dispatch 0", "sealed 0", "kept 24"]);
}

#[test]
fn the_fields_of_a_value_are_paired_and_ordinary_ones_are_not() {
    let source = "
    public class Shift {
        @flatjvm.ValueClass record Point(double x, double y) {}
        static class Cell { double x, y; }
        static void flat(Point[] points) { points[0] = new Point(points[1].x() + 1, points[1].y() + 2); }
        static void ordinary(Cell to, Cell from) { double x = from.x + 1, y = from.y + 2; to.x = x; to.y = y; }
        public static void main(String[] args) {
            Point[] points = { null, new Point(1, 2) };
            for (int i = 0; i < 2000; i++) { flat(points); ordinary(new Cell(), new Cell()); }
            System.out.println(points[0]);
        }
    }";
    let (outcome, events) = Classes::from_source("Shift", source).run_logged(&["-Xbatch", "Shift"]);
    assert_eq!(outcome.success(), "Point[x=2.0, y=4.0]\n");
    let pairs_in = |name: &str| {
        let decisions = events.iter().find_map(|event| match event {
            Event::Compile { method, decisions, .. } if method == name => Some(decisions),
            _ => None,
        });
        let done = decisions.expect("it was compiled").optimizations.iter();
        done.filter(|done| done.action == Action::Paired).map(|done| done.count).sum::<u32>()
    };
    assert_eq!([pairs_in("Shift.flat"), pairs_in("Shift.ordinary")], [3, 0]);
}
