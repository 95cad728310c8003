//! The event log's explanations, `--profile`, `--report`, `--diff` and the options for experiments.

pub mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use report::{Activity, DeoptReason, Event, Evidence, Stack, Tier};

use support::{Classes, Outcome, flatjvm, run};

const LATE_NULL: &str = "tests/programs/values/LateNull.java";

fn events_in(log: &Path) -> Vec<Event> {
    report::read(&fs::read(log).unwrap()[..]).unwrap().into_iter().map(|record| record.event).collect()
}

fn profile(classes: &Classes, words: &[&str]) -> (Outcome, Vec<Event>) {
    let page = classes.path().join("run 1.html");
    let outcome = classes.run(&[&["--profile", page.to_str().unwrap()], words].concat());
    outcome.success();
    assert!(fs::read_to_string(&page).unwrap().trim_end().ends_with("</html>"));
    (outcome, events_in(&page.with_added_extension("jsonl")))
}

/// The first deoptimization in a method.
fn deopt_in<'a>(events: &'a [Event], wanted: &str) -> (DeoptReason, u32, &'a Evidence) {
    let found = events.iter().find_map(|event| match event {
        Event::Deopt { method, reason, line, evidence, .. } if method == wanted => {
            Some((*reason, (*line)?, &**evidence))
        }
        _ => None,
    });
    found.unwrap_or_else(|| panic!("{wanted} did not deoptimize"))
}

/// Each sample's activity, and its frames from the innermost.
fn samples(events: &[Event]) -> Vec<(Activity, Vec<(&str, Tier)>)> {
    let (mut methods, mut stacks, mut samples) = (Vec::new(), Vec::<Stack>::new(), Vec::new());
    for event in events {
        let Event::Samples(batch) = event else { continue };
        methods.extend(batch.methods.iter().map(|name| name.method.as_str()));
        stacks.extend(&batch.stacks);
        for sample in &batch.samples {
            let frames = std::iter::successors(sample.stack, |&inner| stacks[inner as usize].0)
                .map(|index| stacks[index as usize]);
            samples.push((sample.activity, frames.map(|frame| (methods[frame.1 as usize], frame.3)).collect()));
        }
    }
    samples
}

#[test]
fn a_deoptimization_names_the_value_that_broke_its_guard() {
    let source = "
        interface Shape { int sides(); }
        record Square() implements Shape { public int sides() { return 4; } }
        record Circle() implements Shape { public int sides() { return 0; } }
        static class Base { int id() { return 1; } }
        static class Late extends Base { int id() { return 2; } }
        static int sides(Shape shape) { return shape.sides(); }
        static int at(int[] array, int index) { return array[index]; }
        static int rare(int n) { var kept = new int[] {n}; if (n > 5000) kept[0]++; return kept[0]; }
        static int id(Base base) { return base.id(); }
        void main() throws Exception {
            for (int i = 0; i < 3000; i++) { sides(new Square()); at(new int[3], 2); rare(i); id(new Base()); }
            sides(new Circle());
            try { at(new int[3], 7); } catch (IndexOutOfBoundsException e) {}
            rare(6001);
            Class.forName(\"Main$Late\");
        }";
    let (outcome, events) = Classes::from_source("Main", source).run_logged(&["-Xbatch", "Main"]);
    outcome.success();
    let (reason, line, evidence) = deopt_in(&events, "Main.sides");
    assert_eq!(
        (reason, line, evidence.guard.as_str()),
        (DeoptReason::ClassCheck, 7, "invokeinterface Main$Shape.sides")
    );
    assert_eq!([&evidence.expected, &evidence.actual], ["the class is Main$Square", "the class is Main$Circle"]);
    assert!(evidence.profile.contains("on Main$Square"), "{evidence:?}");
    assert_eq!(deopt_in(&events, "Main.at").2.actual, "index 7 of int[3]");
    let evidence = deopt_in(&events, "Main.rare").2;
    assert!(evidence.actual.contains("6001") && evidence.frames == 1 && evidence.objects == ["int[]"], "{evidence:?}");
    let names_the_class =
        |event: &Event| matches!(event, Event::BrokenAssumption { actual, .. } if actual.contains("Main$Late"));
    assert!(events.iter().any(names_the_class));
}

#[test]
fn what_is_left_has_a_reason() {
    let source = "
        @flatjvm.ValueClass record Point(int x, int y) {}
        static class Holder { Point flat; volatile Point shared; }
        static Object kept;
        static int size(int[] array, int n) { kept = new Point(n, n); return array.length + Integer.toString(n).length(); }
        void main() { new Holder(); for (int i = 0; i < 3000; i++) size(new int[1], i); }";
    let flags = ["-Xbatch", "-XX:CompileCommand=dontinline,java.lang.Integer::toString", "Main"];
    let (_, events) = Classes::from_source("Main", source).run_logged(&flags);
    let decisions = events.iter().find_map(|event| match event {
        Event::Compile { method, decisions, .. } if method == "Main.size" => Some(decisions),
        _ => None,
    });
    let decisions = decisions.unwrap();
    let boxed = decisions.allocations.iter().find(|it| it.is_value).unwrap();
    assert!(boxed.at.line == Some(5) && boxed.reason.contains("stored"), "{boxed:?}");
    assert!(decisions.guards.iter().any(|guard| guard.reason == DeoptReason::NullCheck), "{decisions:?}");
    let refused = decisions.inlining.iter().find(|call| call.method == "java.lang.Integer.toString").unwrap();
    assert_eq!((refused.inlined, refused.reason.as_str()), (false, "inlining is disabled"));
    assert_eq!(decisions.passes[0].0, "build");
    let fields = events
        .iter()
        .filter_map(|event| if let Event::Layout(layout) = event { Some(&layout.fields) } else { None })
        .flatten();
    let held: Vec<_> =
        fields.filter_map(|field| Some((field.name.as_str(), field.flat, field.reason.as_deref()?))).collect();
    std::assert_matches!(held[..], [("flat", true, _), ("shared", false, "it is volatile")]);
}

#[test]
fn batch_runs_give_the_same_events() {
    let classes = Classes::from_file(LATE_NULL);
    let [first, second] = [(); 2].map(|()| {
        let mut events = classes.run_logged(&["-Xbatch", "LateNull"]).1;
        // The command line names the log, and the collector sizes its spaces by the time that it takes.
        events.retain(|event| !matches!(event, Event::Launch(_) | Event::Collection { .. } | Event::Exit { .. }));
        for event in &mut events {
            match event {
                Event::Compile { compile_micros, decisions, .. } => {
                    *compile_micros = 0;
                    decisions.passes.iter_mut().for_each(|pass| pass.1 = 0);
                }
                Event::Deopt { evidence, .. } => evidence.deopt_micros = 0,
                _ => {}
            }
        }
        events
    });
    assert!(first.iter().any(|event| matches!(event, Event::Osr { .. })));
    assert_eq!(first.iter().zip(&second).find(|(first, second)| first != second), None);
    assert_eq!(first.len(), second.len());
}

/// No call, loop or safepoint is in `mix`, so only a sampler that stops anywhere can see it.
const MIXING: &str = "
    static long mix(long x) { x = x * x % 1_000_003; x = x * x % (x + 77); x = x * x % (x + 5); return x + 12345; }
    static long spin(long x) { for (int i = 0; i < 1000; i++) x = mix(x + i); return x; }
    void main(String[] args) throws Exception {
        Runnable work = () -> { long x = 1; for (int i = 0; i < Integer.parseInt(args[0]); i++) x = spin(x); IO.println(x); };
        var other = new Thread(work, \"other\");
        other.start();
        work.run();
        other.join();
    }";

#[test]
fn samples_fall_in_inlined_and_interpreted_methods() {
    let classes = Classes::from_source("Main", MIXING);
    for (words, activity, tier) in [
        (["-Xbatch", "Main", "20000"], Activity::Compiled, Tier::Inlined),
        (["-Xint", "Main", "4000"], Activity::Interpreted, Tier::Interpreted),
    ] {
        let (outcome, events) = profile(&classes, &words);
        let mut samples = samples(&events);
        samples.retain(|(_, frames)| frames.iter().any(|frame| frame.0 == "Main.spin"));
        let is_whole =
            |frames: &[(&str, Tier)]| matches!(frames.last(), Some(("Main.main" | "java.lang.Thread.run", _)));
        let in_mix =
            samples.iter().filter(|it| it.0 == activity && it.1[0] == ("Main.mix", tier) && is_whole(&it.1)).count();
        assert!(in_mix * 2 > samples.len(), "{in_mix} of {samples:?}");
        let hottest = outcome.stderr.lines().skip_while(|line| *line != "Hottest methods").nth(1);
        assert!(hottest.is_some_and(|line| line.contains("Main.mix (Main.java:2)")), "{outcome}");
    }
}

#[test]
fn findings_have_a_line_and_a_remedy() {
    let source = "
        import java.util.function.IntUnaryOperator;
        @flatjvm.ValueClass record Point(int x, int y) {}
        record Pair(int left, int right) {}
        static Object kept;
        static void box(int n) { for (int i = 0; i < n; i++) kept = new Point(i, i); }
        static void pair(int n) { for (int i = 0; i < n; i++) kept = new Pair(i, i); }
        static int apply(IntUnaryOperator f) { int x = 0; for (int i = 0; i < 50; i++) x = f.applyAsInt(x); return x; }
        void main() {
            box(8_000_000);
            pair(8_000_000);
            IntUnaryOperator[] all = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7, x -> -x, x -> ~x, x -> x << 1, x -> x / 3, x -> x | 9, x -> x & 6, x -> x % 4, x -> 2};
            for (int i = 0; i < 2_000_000; i++) apply(all[i % all.length]);
        }";
    let (outcome, _) = profile(&Classes::from_source("Main", source), &["-Xbatch", "Main"]);
    for finding in [
        "The value Main.Point is boxed in hot code\n    at Main.box (Main.java:6)",
        "Main.Pair could be a value class\n    at Main.pair (Main.java:7)",
        "Polluted type profile at the call of IntUnaryOperator.applyAsInt\n    at Main.apply (Main.java:8)",
    ] {
        assert!(outcome.stderr.contains(finding), "{finding}\n{outcome}");
    }
}

/// The steps of `docs/profiling.md`.
#[test]
fn the_walk_through_finds_and_fixes_a_storm() {
    let before = Classes::from_file("examples/Fares.java");
    let guide = fs::read_to_string(support::project("docs/profiling.md")).unwrap();
    let fix = guide.split("```java\n").nth(1).unwrap().split("```").next().unwrap();
    let source = fs::read_to_string(support::project("examples/Fares.java")).unwrap();
    let [start, end] = ["    static int fare", "    public static void main"].map(|text| source.find(text).unwrap());
    let after = Classes::from_source("Fares", &[&source[..start], fix, &source[end..]].concat());

    let [stormy, calm] = [&before, &after].map(|classes| profile(classes, &["-Xbatch", "Fares"]).0);
    assert_eq!(stormy.stdout, calm.stdout);
    assert!(stormy.stderr.contains("Deoptimization storm in Fares."), "{stormy}");
    assert!(!calm.stderr.contains("storm"), "{calm}");
    let diff = run(flatjvm().arg("--diff").args([&before, &after].map(|it| it.path().join("run 1.html.jsonl"))));
    let row = diff.success().lines().find(|line| line.ends_with("Fares.fare: unreached")).unwrap();
    assert_eq!(row.split_whitespace().nth(1), Some("0"), "{diff}");
}

#[test]
fn a_running_service_can_be_reported_and_a_signal_ends_with_a_report() {
    let classes =
        Classes::from_source("Main", "void main() throws Exception { IO.println(\"up\"); Thread.sleep(300_000); }");
    for signal in ["TERM", "INT", "KILL"] {
        let pattern = classes.path().join("%p.html");
        // A shell that runs tests in the background has them ignore SIGINT.
        let mut jvm = Command::new("env");
        jvm.args(["--default-signal=INT", env!("CARGO_BIN_EXE_flatjvm")]);
        let mut command = classes.command(jvm, &["--profile", pattern.to_str().unwrap(), "Main"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let page = classes.path().join(format!("{}.html", child.id()));
        let report = || {
            run(flatjvm().arg("--report").arg(page.with_added_extension("jsonl")).arg(classes.path().join("now.html")))
        };
        let while_running = report();
        run(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())])).success();
        child.wait().unwrap();
        assert!(while_running.success().contains("still running"), "{while_running}");
        assert_eq!(fs::read_to_string(&page).unwrap().contains("</html>"), signal != "KILL", "{signal}");
        assert_eq!(report().success().contains("was killed"), signal == "KILL", "{signal}");
    }
}

#[test]
fn source_mode_leaves_out_javac() {
    let folder = tempfile::tempdir().unwrap();
    let [log, page] = ["run.jsonl", "run.html"].map(|name| folder.path().join(name));
    run(flatjvm().arg("--events").arg(&log).arg("--profile").arg(&page).arg(support::project("examples/Fares.java")))
        .success();
    let text = fs::read_to_string(&log).unwrap();
    let names = |prefix| text.contains(&format!("\"method\":\"{prefix}"));
    assert_eq!(
        ["Fares.fare", "com.sun.tools.javac.comp", "com.sun.tools.javac.parser"].map(names),
        [true, false, false]
    );
    assert!(fs::read_to_string(&page).unwrap().contains("if (month == 1) return base - 20;"));
}

#[test]
fn a_deoptimization_can_be_forced_at_a_line() {
    for place in ["LateNull.java:25", "LateNull:25"] {
        let (outcome, events) =
            Classes::from_file(LATE_NULL).run_logged(&["-Xbatch", &format!("-XX:DeoptimizeAt={place}"), "LateNull"]);
        outcome.matches_recording(&support::project(LATE_NULL));
        let (reason, line, evidence) = deopt_in(&events, "LateNull.byReturn");
        assert!(
            (reason, line) == (DeoptReason::Forced, 25) && evidence.objects.contains(&"LateNull$Point".into()),
            "{evidence:?}"
        );
        assert_eq!(
            events.iter().filter(|it| matches!(it, Event::Deopt { reason: DeoptReason::Forced, .. })).count(),
            1
        );
    }
    run(flatjvm().args(["-XX:DeoptimizeAt=LateNull", "LateNull"])).failure(&["a colon and a line"]);
}

#[test]
fn the_loop_threshold_delays_on_stack_replacement() {
    let classes =
        Classes::from_source("Main", "void main() { long sum = 0; for (int i = 0; i < 100_000; i++) sum += i; }");
    let is_replaced = |flag| {
        let events = classes.run_logged(&["-Xbatch", flag, "Main"]).1;
        events
            .iter()
            .any(|event| matches!(event, Event::Compile { method, osr_bci: Some(_), .. } if method == "Main.main"))
    };
    assert_eq!(["-XX:BackEdgeThreshold=90000", "-XX:BackEdgeThreshold=110000"].map(is_replaced), [true, false]);
}

#[test]
fn a_test_can_move_a_method_between_the_tiers() {
    let source = "
        import flatjvm.Jit;
        static java.lang.reflect.Method method;
        static boolean discards;
        static void hook() { if (discards) IO.println(Jit.deoptimize(method)); }
        static int twice(int n) { hook(); return 2 * n; }
        void main() throws Exception {
            method = getClass().getDeclaredMethod(\"twice\", int.class);
            twice(1);
            IO.println(Jit.tier(method) + \" \" + Jit.compile(method) + \" \" + Jit.tier(method));
            discards = true;
            IO.println(twice(21) + \" \" + Jit.tier(method));
        }";
    let classes = Classes::from_source("Main", source);
    let (outcome, events) = classes.run_logged(&["-XX:CompileCommand=dontinline,Main::hook", "Main"]);
    assert_eq!(outcome.success(), "1 true 2\ntrue\n42 1\n");
    assert_eq!(deopt_in(&events, "Main.twice").0, DeoptReason::Forced);
    assert_eq!(classes.run(&["-Xint", "Main"]).success(), "1 false 1\nfalse\n42 1\n");
}

#[test]
fn bad_requests_name_their_cause() {
    let folder = tempfile::tempdir().unwrap();
    let failing = |words: &[&str], cause| run(flatjvm().current_dir(&folder).args(words)).failure(&[cause]);
    failing(&["--report", "absent.jsonl"], "cannot read absent.jsonl");
    failing(&["--profile", "Main"], "no main class, jar or source file follows --profile=Main");
    failing(&["--report", "one.jsonl", "Main.java"], "Main.java would be overwritten");
    failing(&["--diff", "one.jsonl"], "two logs");
    failing(&["--profile", "absent/run.html", "Main"], "cannot create absent/run.html");
    failing(&["--profile", "run.html", "--events", "run.html", "Main"], "the same file");
}
