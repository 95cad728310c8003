//! Problems that the program's author can do something about, each with a line and a remedy.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::names::{class_label, label};
use super::run::{Deopt, Line, Run};
use super::{percent, ranked, sum, totals};
use crate::{Activity, AllocationSample, DeoptReason, Tier};

const MOST_OF_A_KIND: usize = 4;
/// A method that loses its code this often is in a storm. The library's methods serve many callers in turn, and
/// settle later.
const STORM_LOSSES: u64 = 5;
const LIBRARY_STORM_LOSSES: u64 = 12;
/// So is one that this many frames or calls fall out of.
const STORM_DEOPTS: u64 = 1000;
const POLLUTING_CLASSES: usize = 3;
/// Shares of the run that are worth a word.
const HOT_PERCENT: f64 = 5.0;
const COLLECTING_PERCENT: f64 = 20.0;
const FEWEST_MICROS: u64 = 20_000;
const FEWEST_BYTES: u64 = 16 << 20;

#[derive(Serialize)]
pub struct Finding {
    pub title: String,
    pub place: Option<Line>,
    pub detail: String,
    pub remedy: String,
}

pub fn find(run: &Run) -> Vec<Finding> {
    let kinds = [storms, polluted_calls, boxed_values, value_candidates, refused_methods, late_nulls, collecting];
    kinds.iter().flat_map(|kind| kind(run).into_iter().take(MOST_OF_A_KIND)).collect()
}

fn is_notable(micros: u64, whole: u64) -> bool {
    micros >= FEWEST_MICROS && percent(micros, whole) >= HOT_PERCENT
}

fn storms(run: &Run) -> Vec<Finding> {
    let mut by_method: BTreeMap<usize, Vec<&Deopt>> = BTreeMap::new();
    for deopt in run.deopts.iter().filter(|deopt| !matches!(deopt.reason, DeoptReason::Stress | DeoptReason::Forced)) {
        let Some(lost) = deopt.compilation.map(|index| &run.compilations[index]) else { continue };
        // A running loop is compiled before what follows it has run, so each loop of a long method ends like this.
        let is_new_code = matches!(deopt.reason, DeoptReason::Unreached | DeoptReason::Unresolved);
        if !(is_new_code && lost.osr_bci.is_some() && deopt.inlined_into.is_empty()) {
            by_method.entry(lost.method).or_default().push(deopt);
        }
    }
    let storm = |(index, deopts): (usize, Vec<&Deopt>)| {
        let lost: BTreeSet<_> = deopts.iter().filter_map(|deopt| deopt.compilation).collect();
        let times = sum(deopts.iter().map(|deopt| deopt.count));
        let (method, losses) = (&run.methods[index], lost.len() as u64);
        if losses < if method.is_library { LIBRARY_STORM_LOSSES } else { STORM_LOSSES } && times < STORM_DEOPTS {
            return None;
        }
        let (reason, count) = *ranked(deopts.iter().map(|deopt| (deopt.reason, deopt.count))).first()?;
        let places =
            ranked(deopts.iter().filter(|deopt| deopt.reason == reason).map(|deopt| (deopt.place, deopt.count)));
        let wasted = sum(lost.iter().map(|&index| run.compilations[index].end - run.compilations[index].start));
        let detail = format!(
            "It deoptimized {times} times, {count} of them for {reason}, and wasted {:.1} ms of compiling.",
            wasted as f64 / 1e3
        );
        let title = format!("Deoptimization storm in {}", method.label);
        Some((
            (method.is_library, places[0].0.method != index, std::cmp::Reverse(losses)),
            Finding { title, place: Some(places[0].0), detail, remedy: remedy(reason).into() },
        ))
    };
    let mut storms: Vec<_> = by_method.into_iter().filter_map(storm).collect();
    storms.sort_by_key(|storm| storm.0);
    // The callers that inlined a stormy method are in the same storm.
    let mut causes = BTreeSet::new();
    storms.into_iter().map(|storm| storm.1).filter(|storm| causes.insert(storm.place.map(|it| it.method))).collect()
}

fn remedy(reason: DeoptReason) -> &'static str {
    use DeoptReason as R;
    match reason {
        R::Unreached | R::Unresolved => {
            "Its paths come into use one after another. Turn the branches into a look-up, or run every path while warming up."
        }
        R::NullValue | R::NullCheck => {
            "Use a value that stands for \"none\" in place of null, or let a null through while warming up."
        }
        R::ClassCheck | R::ArrayStore | R::ArrayLayout | R::ValueClass | R::InterfaceCheck | R::Assumption => {
            "New classes keep arriving. Use them all while warming up, or give each kind of object a loop of its own."
        }
        R::RangeCheck | R::DivisionByZero | R::LoopPredicate => {
            "Test the index or the divisor first, and do not rely on the exception."
        }
        R::ValueOwner => "Let every thread that will use these values touch them before the code gets hot.",
        R::Stress | R::Forced | R::Other => "Look at each deoptimization in the report.",
    }
}

fn polluted_calls(run: &Run) -> Vec<Finding> {
    // The cost of a call falls on its line, and on the callee that could not be inlined.
    let near = |sample: &crate::Sample| {
        (run.lines(sample.stack).filter(|it| !run.methods[it.method].is_plumbing).take(2), u64::from(sample.cpu_micros))
    };
    let samples = run.samples.iter().filter(|sample| sample.activity == Activity::Compiled).map(near);
    let times = totals(samples.flat_map(|(lines, micros)| lines.map(move |line| (line, micros))));
    let mut calls = BTreeMap::new();
    for contents in run.compilations.iter().filter(|it| it.invalidated.is_none()).map(|it| &it.contents) {
        let polluted = contents.decisions.dispatches.iter().filter(|call| call.receivers.len() >= POLLUTING_CLASSES);
        calls.extend(polluted.filter_map(|call| Some((contents.line_of(&call.at)?, call))));
    }
    let whole = run.cpu_micros();
    let hot = ranked(calls.keys().map(|place| (*place, times.get(place).copied().unwrap_or(0))));
    let matters = |&(place, micros): &(Line, u64)| match whole {
        0 => calls[&place].in_loop && !run.methods[place.method].is_library,
        _ => is_notable(micros, whole),
    };
    let finding = |(place, micros): (Line, u64)| {
        let call = calls[&place];
        let classes: Vec<_> = call.receivers.iter().map(|(class, _)| class_label(class)).collect();
        let others = if call.other_receivers > 0 { " and others" } else { "" };
        let cost = if whole > 0 {
            format!(" With its callees it took {:.0}% of the time.", percent(micros, whole))
        } else {
            String::new()
        };
        Finding {
            title: format!("Polluted type profile at the call of {}", label(&call.method, None)),
            place: Some(place),
            detail: format!(
                "It has seen {}{others}, so the target is looked up at each call and is not inlined.{cost}",
                classes.join(", ")
            ),
            remedy: "Give the hot use a call of its own, by copying the loop or helper that unrelated callers share."
                .into(),
        }
    };
    let mut callees = BTreeSet::new();
    hot.into_iter().filter(matters).filter(|(place, _)| callees.insert(&calls[place].method)).map(finding).collect()
}

/// The classes that a notable share of the allocation is of, with their bytes and their busiest lines.
fn much_allocated(run: &Run, is_wanted: impl Fn(&AllocationSample) -> bool) -> Vec<(&str, String, Option<Line>)> {
    let whole = sum(run.allocations.iter().map(|it| it.bytes));
    let wanted = || run.allocations.iter().filter(|it| is_wanted(it));
    let classes = ranked(wanted().map(|it| (it.class.as_str(), it.bytes))).into_iter();
    let notable = classes.take_while(|&(_, bytes)| bytes >= FEWEST_BYTES && percent(bytes, whole) >= HOT_PERCENT);
    let described = notable.map(|(class, bytes)| {
        let places = ranked(wanted().filter(|it| it.class == class).map(|it| (run.lines(it.stack).next(), it.bytes)));
        (class, format!("About {} MB, {:.0}% of all allocation", bytes >> 20, percent(bytes, whole)), places[0].0)
    });
    described.collect()
}

fn boxed_values(run: &Run) -> Vec<Finding> {
    let contents = run.compilations.iter().map(|it| &it.contents);
    let boxes =
        || contents.clone().flat_map(|it| it.decisions.allocations.iter().map(|kept| (it.line_of(&kept.at), kept)));
    let is_compiled = |it: &AllocationSample| run.frames(it.stack).any(|frame| frame.3 == Tier::Compiled);
    let mut boxed = much_allocated(run, |it| it.is_value && is_compiled(it));
    if run.samples.is_empty() {
        let is_own = |place: &Option<Line>| place.is_some_and(|place| !run.methods[place.method].is_library);
        let in_loops = boxes().filter(|(place, kept)| kept.is_value && kept.in_loop && is_own(place));
        let places: BTreeSet<_> = in_loops.map(|(place, kept)| (kept.class.as_str(), place)).collect();
        boxed.extend(places.into_iter().map(|(class, place)| (class, "A compiled loop allocates it".into(), place)));
    }
    let finding = |(class, amount, place): (&str, String, Option<Line>)| {
        let kept = boxes().filter(|it| it.1.class == class).max_by_key(|it| (it.0 == place, it.1.in_loop));
        Finding {
            title: format!("The value {} is boxed in hot code", class_label(class)),
            place,
            detail: format!("{amount}{}.", kept.map(|it| format!(", because {}", it.1.reason)).unwrap_or_default()),
            remedy: format!(
                "Keep it in variables, fields and arrays declared as {}. Object, an interface or a type parameter needs a box.",
                class_label(class)
            ),
        }
    };
    boxed.into_iter().take(MOST_OF_A_KIND).map(finding).collect()
}

fn value_candidates(run: &Run) -> Vec<Finding> {
    let finding = |(class, amount, place): (&str, String, Option<Line>)| Finding {
        title: format!("{} could be a value class", class_label(class)),
        place,
        detail: format!("{amount}, and its fields are all final."),
        remedy: format!(
            "If nothing locks it or relies on its identity, mark it @ValueClass. To try first: -XX:ValueClasses='{class}'"
        ),
    };
    much_allocated(run, |it| it.could_be_value).into_iter().map(finding).collect()
}

fn refused_methods(run: &Run) -> Vec<Finding> {
    let (times, whole) =
        (ranked(run.own_times().map(|(place, sample)| (place.method, sample.cpu_micros.into()))), run.cpu_micros());
    let finding = |(index, micros): (usize, u64)| {
        let method = &run.methods[index];
        Some(Finding {
            title: format!("{} is hot and was never compiled", method.label),
            place: Some(Line { method: index, line: method.lines.map(|lines| lines.0) }),
            detail: format!(
                "It took {:.0}% of the time. The compiler gave up: {}.",
                percent(micros, whole),
                method.bailout.as_ref()?
            ),
            remedy: "Move its hot part into a method of its own.".into(),
        })
    };
    times.into_iter().take_while(|&(_, micros)| is_notable(micros, whole)).filter_map(finding).collect()
}

fn late_nulls(run: &Run) -> Vec<Finding> {
    let is_late_null =
        |deopt: &&Deopt| deopt.reason == DeoptReason::NullValue && !run.methods[deopt.place.method].is_library;
    let mut seen = BTreeSet::new();
    let finding = |deopt: &Deopt| Finding {
        title: format!("A null reached {} after it was compiled", run.methods[deopt.place.method].label),
        place: Some(deopt.place),
        detail: match deopt.evidence.actual.as_str() {
            "" => "No null had been seen there, so the interpreter took over.".into(),
            actual => format!("No null had been seen there, but {actual}, so the interpreter took over."),
        },
        remedy: format!("Once is harmless. To avoid the pause: {}", remedy(deopt.reason).to_lowercase()),
    };
    run.deopts.iter().filter(is_late_null).filter(|deopt| seen.insert(deopt.place.method)).map(finding).collect()
}

fn collecting(run: &Run) -> Vec<Finding> {
    let paused = sum(run.collections.iter().map(|collection| collection.pause));
    let share = percent(paused, run.end - run.start);
    let finding = || Finding {
        title: "The collector takes much of the run".into(),
        place: ranked(run.allocations.iter().map(|it| (run.lines(it.stack).next(), it.bytes)))
            .first()
            .and_then(|it| it.0),
        detail: format!("{} collections stopped the program for {share:.0}% of the time.", run.collections.len()),
        remedy: "Keep fewer objects alive, or give the heap more room with -Xms and -Xmx.".into(),
    };
    (paused >= FEWEST_MICROS && share >= COLLECTING_PERCENT).then(finding).into_iter().collect()
}
