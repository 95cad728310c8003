//! The stress modes and the crash report. `tests/programs.rs` runs the test programs under stress.

pub mod support;

use report::{DeoptReason, Event};

use support::Classes;

const CHURN: &str = "
    record Link(int number, Link next) {}
    static int sum(Link link, int[] weights) {
        return link == null ? 0 : link.number * weights[link.number & 3] + sum(link.next, weights);
    }
    void main() {
        int[] weights = {1, 2, 3, 4};
        long total = 0;
        for (int i = 0; i < 50_000; i++) total += sum(new Link(i, new Link(1, null)), weights);
        IO.println(total);
    }";

/// The bytes in use at each collection, and the bytecode index of each deoptimization.
fn points(classes: &Classes, seed: &str) -> (Vec<u64>, Vec<u32>) {
    let (outcome, events) = classes.run_logged(&["-Xbatch", "-XX:+StressGC", "-XX:+StressDeopt", seed, "Main"]);
    assert_eq!(outcome.success(), "3125100000\n");
    let (mut collections, mut deoptimizations) = (Vec::new(), Vec::new());
    for event in events {
        match event {
            Event::Collection { before_bytes, .. } => collections.push(before_bytes),
            Event::Deopt { reason: DeoptReason::Stress, method, bci, .. } if method.starts_with("Main") => {
                deoptimizations.push(bci);
            }
            _ => {}
        }
    }
    (collections, deoptimizations)
}

#[test]
fn a_seed_chooses_many_points_and_the_same_again() {
    let classes = Classes::from_source("Main", CHURN);
    let [first, again, other] = ["1", "1", "2"].map(|seed| points(&classes, &format!("-XX:StressSeed={seed}")));
    assert!(first.0.len() > 100 && first.1.len() > 100, "{first:?}");
    assert_eq!(first.1, again.1);
    assert_ne!(first.1, other.1);
}

#[test]
fn a_sound_heap_passes_its_check() {
    let outcome = Classes::from_source("Main", CHURN).run(&["-Xbatch", "-XX:+StressGC", "-XX:+VerifyHeap", "Main"]);
    assert_eq!(outcome.success(), "3125100000\n");
}

/// Runs `body`, which has the JDK's own `Unsafe` as `U`, and gives the crash report.
fn crash(body: &str, flags: &[&str]) -> String {
    let source = format!(
        "public class Main {{
            static final sun.misc.Unsafe U = unsafe();
            static sun.misc.Unsafe unsafe() {{
                try {{
                    var field = sun.misc.Unsafe.class.getDeclaredField(\"theUnsafe\");
                    field.setAccessible(true);
                    return (sun.misc.Unsafe) field.get(null);
                }} catch (ReflectiveOperationException e) {{ throw new AssertionError(e); }}
            }}
            {body}
        }}"
    );
    let outcome = Classes::from_source("Main", &source)
        .run(&[flags, &["--sun-misc-unsafe-memory-access=allow", "-Xbatch", "Main"]].concat());
    assert_eq!(outcome.code, None, "{outcome}");
    outcome.stderr
}

#[test]
fn the_heap_check_finds_a_wild_reference() {
    let body = "public static void main(String[] args) {
        Object[] array = {args};
        U.putInt(array, 16, U.getInt(array, 16) + 1);
        System.gc();
        IO.println(array[0]);
    }";
    let report = crash(body, &["-XX:+VerifyHeap"]);
    assert!(report.contains("heap check: offset 16 of a [Ljava.lang.Object;"), "{report}");
    assert!(report.contains("at Main.main:13"), "{report}");
}

#[test]
fn a_fault_in_compiled_code_is_reported() {
    let body = "static int peek(long address) { return U.getInt(address); }
    public static void main(String[] args) {
        long address = U.allocateMemory(4), sum = 0;
        for (int i = 0; i < 5000; i++) sum += peek(address);
        IO.println(sum + peek(8));
    }";
    let report = crash(body, &[]);
    let parts =
        ["SIGSEGV", "accessing 0x8", "in Main.peek(J)I, compilation", "\n> 0x", "\"compile\"", "at Main.main:14"];
    assert!(parts.iter().all(|part| report.contains(part)), "{report}");
}
