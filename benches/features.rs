//! Tables of flatjvm beside HotSpot: the speed of each feature, collection pauses, and how time and memory scale.
//!
//! An argument keeps only the rows whose names contain it.

#[path = "../tests/support/mod.rs"]
pub mod support;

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

fn features(filter: &str) {
    let classes = Classes::from_file("benches/features/Features.java");
    println!("\n| Feature | flatjvm, ns | HotSpot, ns | Ratio |\n|---|--:|--:|--:|");
    for name in classes.run(&["Features"]).success().lines().filter(|name| format!("feature {name}").contains(filter)) {
        let [ours, theirs] = on_both(&classes, "-server", &["Features", name]).map(|it| it.parse::<f64>().unwrap());
        println!("| {name} | {ours:.1} | {theirs:.1} | {:.2} |", theirs / ours);
    }
}

/// Whole processes, each the quickest of five: a launch from source, and a run that also writes a report.
fn processes(filter: &str) {
    let scratch = tempfile::tempdir().unwrap();
    let source = support::project("benches/workloads/startup/Everyday.java");
    let classes = Classes::from_file(&source);
    let millis = |jvm: fn() -> Command, words: &[&str]| {
        let time = |_| {
            let started = Instant::now();
            support::run(classes.command(jvm(), words).current_dir(&scratch)).success();
            started.elapsed().as_secs_f64() * 1000.0
        };
        (0..5).map(time).fold(f64::MAX, f64::min)
    };
    println!("\n| Process | flatjvm, ms | HotSpot, ms | Ratio |\n|---|--:|--:|--:|");
    let source = [source.to_str().unwrap()];
    let rows: [(_, &[&str], &[&str]); 2] = [
        ("source mode", &source, &source),
        (
            "report writing",
            &["--profile", "out.html", "Everyday"],
            &["-XX:StartFlightRecording:filename=out.jfr", "Everyday"],
        ),
    ];
    for (name, ours, theirs) in rows.into_iter().filter(|(name, ..)| format!("process {name}").contains(filter)) {
        let (ours, theirs) = (millis(support::flatjvm, ours), millis(|| support::jdk_tool("java"), theirs));
        println!("| {name} | {ours:.0} | {theirs:.0} | {:.2} |", theirs / ours);
    }
}

fn pauses(filter: &str) {
    let classes = Classes::from_file("benches/features/Pauses.java");
    println!("\n| Live heap | flatjvm: median, 99th percentile, longest | HotSpot Serial |\n|---|--:|--:|");
    // The larger run needs 12 GB, so it has to be asked for.
    let is_wanted = |live: &u32| format!("pauses {live}").contains(filter) && (*live < 1000 || !filter.is_empty());
    for live in [400, 4000].into_iter().filter(is_wanted) {
        let words = ["-Xlog:gc", &format!("-Xmx{}m", 3 * live), "Pauses", &live.to_string()];
        let [ours, theirs] = on_both(&classes, "-XX:+UseSerialGC", &words).map(|log| {
            let millis = |line: &str| line.strip_suffix("ms")?.rsplit(' ').next()?.parse::<f64>().ok();
            let mut pauses: Vec<_> = log.lines().filter_map(millis).collect();
            pauses.sort_by(f64::total_cmp);
            [50, 99, 100].map(|percent| format!("{:.0}", pauses[(pauses.len() * percent).div_ceil(100) - 1])).join(", ")
        });
        println!("| {live} MB | {ours} ms | {theirs} ms |");
    }
}

fn scaling(filter: &str) {
    let classes = Classes::from_file("benches/features/Scaling.java");
    println!("\n| Job | Size | flatjvm | HotSpot |\n|---|--:|--:|--:|");
    let jobs = [("live-megabytes", 200), ("method-branches", 200), ("classes", 3000), ("threads", 500)];
    for (job, usual) in jobs.into_iter().filter(|(job, _)| format!("scaling {job}").contains(filter)) {
        for size in [usual, 10 * usual] {
            let [ours, theirs] = on_both(&classes, "-server", &["Scaling", job, &size.to_string()]);
            println!("| {job} | {size} | {ours} | {theirs} |");
        }
    }
}

fn main() {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    features(&filter);
    processes(&filter);
    pauses(&filter);
    scaling(&filter);
}
