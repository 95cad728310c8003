//! What each `-XX:NullStrategy` does once a null has been seen.

pub mod support;

use report::{DeoptReason, Event};
use support::Classes;

const SOURCE: &str = "
public class Nulls {
    @flatjvm.ValueClass record Point(int x, int y) {}
    static int sum(Point p) { return p == null ? -1 : p.x() + p.y(); }
    static int total;
    public static void main(String[] args) {
        for (int i = 0; i < 20_000; i++) total += sum(new Point(i, 1));
        for (int i = 0; i < 20_000; i++) total += sum(i % 100 == 0 ? null : new Point(i, 1));
        System.out.println(total);
    }
}";

/// How many times `sum` was compiled, turned back by a null, and discarded.
fn history(strategy: &str) -> [usize; 3] {
    let strategy = format!("-XX:NullStrategy={strategy}");
    let words = ["-Xbatch", &strategy, "-XX:CompileCommand=compileonly,Nulls.sum", "Nulls"];
    let (outcome, events) = Classes::from_source("Nulls", SOURCE).run_logged(&words);
    assert_eq!(outcome.success(), "398029600\n");
    let count = |is_wanted: fn(&Event) -> bool| events.iter().filter(|event| is_wanted(event)).count();
    [
        count(|event| matches!(event, Event::Compile { .. })),
        count(|event| matches!(event, Event::Deopt { reason: DeoptReason::NullValue, bci: 0, .. })),
        count(|event| matches!(event, Event::Invalidate { .. })),
    ]
}

#[test]
fn interpret_keeps_the_code_and_turns_back_every_null() {
    assert_eq!(history("interpret"), [1, 200, 0]);
}

#[test]
fn interpret_keeps_a_running_loop_too_and_does_not_nest() {
    let source = "
    public class Loop {
        @flatjvm.ValueClass record Point(int x, int y) {}
        public static void main(String[] args) {
            Point[] points = { new Point(1, 2), null };
            long total = 0;
            for (int i = 0; i < 20_100_000; i++) {
                Point p = points[Math.min(i / 100_000, 1) & (i % 1000 / 999)];
                total += p == null ? 0 : p.x();
            }
            System.out.println(total);
        }
    }";
    let flags =
        ["-Xbatch", "-Xss256k", "-XX:NullStrategy=interpret", "-XX:CompileCommand=compileonly,Loop.main", "Loop"];
    let (outcome, events) = Classes::from_source("Loop", source).run_logged(&flags);
    assert_eq!(outcome.success(), "20080000\n");
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Compile { .. })).count(), 1);
    let is_null = |event: &&Event| matches!(event, Event::Deopt { reason: DeoptReason::NullValue, .. });
    assert_eq!(events.iter().filter(is_null).count(), 20_000);
}

#[test]
fn profile_replaces_the_code_once() {
    assert_eq!(history("profile"), [2, 1, 1]);
}

#[test]
fn versions_keeps_both() {
    assert_eq!(history("versions"), [2, 1, 0]);
}
