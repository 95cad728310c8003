//! What differs between two runs. Methods are matched by name, and lambdas by their number, since lines move.

use std::collections::{BTreeMap, BTreeSet};

use super::names::label;
use super::run::{Compilation, Run};
use super::{section, sum, totals};

const MOST_ROWS: usize = 12;

/// What to count. Rows about the library come after the program's own.
type Counts = BTreeMap<(bool, String), u64>;

pub fn text(before: &Run, after: &Run) -> String {
    let notices = [("Before", before), ("After", after)]
        .map(|(name, run)| run.notices.iter().map(move |it| format!("{name}: {it}")));
    let rows = overall(before).into_iter().zip(overall(after)).map(|((name, old), (_, new))| row(name, old, new));
    let changes = |title, count: fn(&Run) -> Counts| section(title, changed_counts(&count(before), &count(after)));
    [
        section("Notices", notices.into_iter().flatten()),
        section(&format!("{:>10}{:>10}{:>10}", "before", "after", "change"), rows),
        changes("Milliseconds by tier", activities),
        changes("Milliseconds by method", own_times),
        changes("Deoptimizations", deoptimizations),
        changes("Compilations", compilations),
        changes("Checks left in loops, in each method's last compilation", loop_checks),
        section("Inlining, in each method's last compilation", changed_verdicts(before, after)),
    ]
    .concat()
}

fn row(name: &str, before: u64, after: u64) -> String {
    format!("{before:8}{after:10}{:+10}  {name}", i128::from(after) - i128::from(before))
}

fn overall(run: &Run) -> [(&'static str, u64); 7] {
    [
        ("ms in all", (run.end - run.start) / 1000),
        ("compilations", run.compilations.len() as u64),
        ("ms compiling", sum(run.compilations.iter().map(|it| it.end - it.start)) / 1000),
        ("deoptimizations", run.deopt_count()),
        ("collections", run.collections.len() as u64),
        ("ms collecting", sum(run.collections.iter().map(|it| it.pause)) / 1000),
        ("MB allocated", run.allocated_bytes.unwrap_or(0) >> 20),
    ]
}

fn changed_counts(before: &Counts, after: &Counts) -> Vec<String> {
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let counts = keys.into_iter().map(|key| (key, [before, after].map(|counts| counts.get(key).copied().unwrap_or(0))));
    let mut changed: Vec<_> = counts.filter(|(_, [old, new])| old != new).collect();
    changed.sort_by_key(|(key, [old, new])| (key.0, std::cmp::Reverse(old.abs_diff(*new))));
    shortened(changed.into_iter().map(|(key, [old, new])| row(&key.1, old, new)).collect())
}

fn shortened(mut rows: Vec<String>) -> Vec<String> {
    let left_out = rows.len().saturating_sub(MOST_ROWS);
    rows.truncate(MOST_ROWS);
    rows.extend((left_out > 0).then(|| format!("and {left_out} more")));
    rows
}

fn key(run: &Run, method: usize, suffix: &str) -> (bool, String) {
    (run.methods[method].is_library, label(&run.methods[method].name, None) + suffix)
}

fn in_millis(micros: Counts) -> Counts {
    micros.into_iter().map(|(key, micros)| (key, micros / 1000)).collect()
}

fn activities(run: &Run) -> Counts {
    in_millis(totals(run.samples.iter().map(|it| ((false, it.activity.describe().into()), it.cpu_micros.into()))))
}

fn own_times(run: &Run) -> Counts {
    in_millis(totals(run.own_times().map(|(place, it)| ((false, key(run, place.method, "").1), it.cpu_micros.into()))))
}

fn deoptimizations(run: &Run) -> Counts {
    totals(run.deopts.iter().map(|deopt| (key(run, deopt.place.method, &format!(": {}", deopt.reason)), deopt.count)))
}

fn compilations(run: &Run) -> Counts {
    totals(run.compilations.iter().map(|compilation| (key(run, compilation.method, ""), 1)))
}

fn last_compilations(run: &Run) -> impl Iterator<Item = &Compilation> {
    run.methods.iter().filter_map(|method| Some(&run.compilations[*method.compilations.last()?]))
}

fn loop_checks(run: &Run) -> Counts {
    totals(
        last_compilations(run)
            .map(|it| (key(run, it.method, ""), sum(it.contents.loops.iter().map(|it| it.checks.into())))),
    )
}

fn changed_verdicts(before: &Run, after: &Run) -> Vec<String> {
    let [before, after] = [before, after].map(|run| {
        let calls =
            last_compilations(run).flat_map(|it| it.contents.decisions.inlining.iter().map(|call| (it.method, call)));
        let verdicts =
            calls.map(|(method, call)| (key(run, method, &format!(" calls {}", label(&call.method, None))), call));
        verdicts.collect::<BTreeMap<_, _>>()
    });
    let changed = before.iter().filter_map(|(key, old)| {
        let new = after.get(key).filter(|new| new.inlined != old.inlined)?;
        Some(format!("{}: {} -> {}", key.1, old.reason, new.reason))
    });
    shortened(changed.collect())
}
