//! Tables of flatjvm beside HotSpot: the speed of each feature, collection pauses, and how time and memory scale.
//!
//! An argument keeps only the rows whose kind and name, as in `feature lock-alone`, contain it.

#[path = "../tests/support/mod.rs"]
pub mod support;

use std::cell::LazyCell;
use std::process::Command;
use std::time::Instant;

use support::Classes;

/// What a program prints on each VM, flatjvm first.
fn on_both(classes: &Classes, peer_flag: &str, words: &[&str]) -> [String; 2] {
    let mut hotspot = support::jdk_tool("java");
    hotspot.arg(peer_flag);
    [support::flatjvm(), hotspot].map(|jvm: Command| {
        let output = classes.command(jvm, words).output().unwrap();
        assert!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    })
}

/// Prints a table of the rows that `filter` keeps, each as soon as `measure` has given its other cells.
fn table<T>(filter: &str, kind: &str, columns: &[&str], rows: Vec<(String, T)>, measure: impl Fn(T) -> Vec<String>) {
    let mut rows = rows.into_iter().filter(|(name, _)| format!("{kind} {name}").contains(filter)).peekable();
    if rows.peek().is_some() {
        println!("\n| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
    }
    rows.for_each(|(name, row)| println!("| {name} | {} |", measure(row).join(" | ")));
}

fn with_ratio([ours, theirs]: [f64; 2]) -> Vec<String> {
    vec![format!("{ours:.1}"), format!("{theirs:.1}"), format!("{:.2}", theirs / ours)]
}

fn features(filter: &str) {
    let classes = Classes::from_file("benches/features/Features.java");
    let rows = classes.run(&["Features"]).success().lines().map(|name| (name.to_owned(), name.to_owned())).collect();
    table(filter, "feature", &["Feature", "flatjvm, ns", "HotSpot, ns", "Ratio"], rows, |name| {
        with_ratio(on_both(&classes, "-server", &["Features", &name]).map(|nanos| nanos.parse().unwrap()))
    });
}

/// Whole processes, each the quickest of five: a launch from source, and a run that also writes a report.
fn processes(filter: &str) {
    let scratch = tempfile::tempdir().unwrap();
    let small = support::project("benches/workloads/startup/Everyday.java");
    let large = support::project("benches/features/Features.java");
    let [small_path, large_path] = [&small, &large].map(|source| source.to_str().unwrap());
    let classes = LazyCell::new(|| Classes::from_file(&small));
    let millis = |jvm: fn() -> Command, words: &[&str]| {
        let time = |_| {
            let mut command = classes.command(jvm(), words);
            let started = Instant::now();
            support::run(command.current_dir(&scratch)).success();
            started.elapsed().as_secs_f64() * 1000.0
        };
        (0..5).map(time).fold(f64::MAX, f64::min)
    };
    // HotSpot's nearest thing to a report is a flight recording.
    let (none, report) =
        ([vec![], vec![]], [vec!["--profile", "out.html"], vec!["-XX:StartFlightRecording:filename=out.jfr"]]);
    let rows = [
        ("source mode, small", (none.clone(), small_path)),
        ("source mode, large", (none, large_path)),
        ("report writing, small", (report.clone(), "Everyday")),
        ("report writing, large", (report, large_path)),
    ];
    let rows = rows.map(|(name, row)| (name.to_owned(), row)).into();
    table(filter, "process", &["Process", "flatjvm, ms", "HotSpot, ms", "Ratio"], rows, |(flags, program)| {
        let [ours, theirs] = flags.map(|flags| [flags, vec![program]].concat());
        with_ratio([millis(support::flatjvm, &ours), millis(|| support::jdk_tool("java"), &theirs)])
    });
}

fn pauses(filter: &str) {
    let classes = LazyCell::new(|| Classes::from_file("benches/features/Pauses.java"));
    // The larger run needs 12 GB, so it has to be asked for.
    let sizes = if filter.contains("pauses") { &[400, 4000][..] } else { &[400] };
    let rows = sizes.iter().map(|live| (format!("{live} MB"), live)).collect();
    let columns = ["Live heap", "flatjvm, ms: median, 99th percentile, longest", "HotSpot Serial"];
    table(filter, "pauses", &columns, rows, |live| {
        let words = ["-Xlog:gc", &format!("-Xmx{}m", 3 * live), "Pauses", &live.to_string()];
        on_both(&classes, "-XX:+UseSerialGC", &words).map(|log| percentiles(&log)).into()
    });
}

/// Of the pauses in the output of `-Xlog:gc`.
fn percentiles(log: &str) -> String {
    let millis = |line: &str| line.strip_suffix("ms")?.rsplit(' ').next()?.parse::<f64>().ok();
    let mut pauses: Vec<_> = log.lines().filter_map(millis).collect();
    pauses.sort_by(f64::total_cmp);
    [50, 99, 100].map(|percent| format!("{:.0}", pauses[(pauses.len() * percent).div_ceil(100) - 1])).join(", ")
}

fn scaling(filter: &str) {
    let classes = LazyCell::new(|| Classes::from_file("benches/features/Scaling.java"));
    let jobs = [("live-megabytes", 200), ("method-branches", 200), ("classes", 3000), ("threads", 500)];
    let runs = jobs.into_iter().flat_map(|(job, usual)| [usual, 10 * usual].map(|size| (job, size.to_string())));
    let rows = runs.map(|run| (run.0.to_owned(), run)).collect();
    table(filter, "scaling", &["Job", "Size", "flatjvm", "HotSpot"], rows, |(job, size)| {
        let [ours, theirs] = on_both(&classes, "-server", &["Scaling", job, &size]);
        vec![size, ours, theirs]
    });
}

fn main() {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    features(&filter);
    processes(&filter);
    pauses(&filter);
    scaling(&filter);
}
