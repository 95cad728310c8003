//! One-line text forms. Where HotSpot has the same flag, scripts parse its columns, so they are kept.

use crate::{Event, Record};

/// HotSpot's number for its optimizing tier.
const OPTIMIZING_TIER: u32 = 4;

/// The line for `-XX:+PrintCompilation`, if the event has one.
pub fn compilation(record: &Record) -> Option<String> {
    let columns = |id: &str, attribute: char, method: &str| {
        let millis = record.micros / 1000;
        let (class, name) = method.rsplit_once('.').unwrap_or(("", method));
        format!("{millis:7} {id:>4} {attribute}     {OPTIMIZING_TIER}       {class}::{name}")
    };
    Some(match &record.event {
        Event::Compile { id, method, osr_bci: None, bytecodes, .. } => {
            format!("{} ({bytecodes} bytes)", columns(&id.to_string(), ' ', method))
        }
        Event::Compile { id, method, osr_bci: Some(bci), bytecodes, .. } => {
            format!("{} @ {bci} ({bytecodes} bytes)", columns(&id.to_string(), '%', method))
        }
        Event::Invalidate { compile_id, method, reason } => {
            format!("{}   made not entrant: {reason}", columns(&compile_id.to_string(), ' ', method))
        }
        Event::Bailout { method, reason, .. } => format!("{}   COMPILE SKIPPED: {reason}", columns("-", ' ', method)),
        _ => return None,
    })
}

/// The line for `-XX:+PrintDeoptimization`, if the event has one.
pub fn deoptimization(record: &Record) -> Option<String> {
    let Event::Deopt { compile_id, method, bci, file, line, reason, inlined_into, .. } = &record.event else {
        return None;
    };
    let callers: String = inlined_into
        .iter()
        .map(|call| format!(", inlined into {}", frame(&call.method, call.file.as_deref(), call.line)))
        .collect();
    let (millis, place) = (record.micros / 1000, frame(method, file.as_deref(), *line));
    Some(format!("{millis:7} {compile_id:4} deoptimized: {reason} at {place} bci {bci}{callers}"))
}

/// As in a stack trace, which editors and terminals turn into a link.
fn frame(method: &str, file: Option<&str>, line: Option<u32>) -> String {
    let file = file.unwrap_or("Unknown Source");
    match line {
        Some(line) => format!("{method}({file}:{line})"),
        None => format!("{method}({file})"),
    }
}

/// The line for `-Xlog:gc`, if the event has one. `number` counts the collections before this one.
pub fn collection(record: &Record, number: u64) -> Option<String> {
    let Event::Collection { full, cause, before_bytes, after_bytes, capacity_bytes, pause_micros } = &record.event
    else {
        return None;
    };
    let kind = if *full { "Full" } else { "Young" };
    let [before, after, capacity] = [before_bytes, after_bytes, capacity_bytes].map(|bytes| bytes >> 20);
    let (seconds, pause) = (record.micros as f64 / 1e6, *pause_micros as f64 / 1e3);
    Some(format!(
        "[{seconds:.3}s][info][gc] GC({number}) Pause {kind} ({cause}) {before}M->{after}M({capacity}M) {pause:.3}ms"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DeoptReason, Position};

    fn at_26_millis(event: Event) -> Record {
        Record { event, micros: 26_400 }
    }

    #[test]
    fn compilations_are_in_hotspots_columns() {
        let line = |osr_bci| {
            let (method, descriptor) = ("java.lang.String.hashCode".into(), "()I".into());
            let event = Event::Compile {
                id: 7,
                method,
                descriptor,
                osr_bci,
                compile_micros: 1,
                bytecodes: 60,
                loops: vec![],
                decisions: Box::default(),
            };
            compilation(&at_26_millis(event)).unwrap()
        };
        assert_eq!(line(None), "     26    7       4       java.lang.String::hashCode (60 bytes)");
        assert_eq!(line(Some(2)), "     26    7 %     4       java.lang.String::hashCode @ 2 (60 bytes)");
    }

    #[test]
    fn a_deoptimization_shows_its_source_line_and_callers() {
        let record = at_26_millis(Event::Deopt {
            compile_id: 7,
            method: "Route.leg".into(),
            descriptor: "()V".into(),
            evidence: Box::default(),
            bci: 4,
            file: Some("Route.java".into()),
            line: Some(12),
            reason: DeoptReason::NullValue,
            inlined_into: vec![Position {
                method: "Main.run".into(),
                descriptor: "()V".into(),
                bci: 9,
                file: None,
                line: None,
            }],
        });
        assert_eq!(
            deoptimization(&record).unwrap(),
            "     26    7 deoptimized: null_value at Route.leg(Route.java:12) bci 4, inlined into Main.run(Unknown Source)"
        );
        assert_eq!(compilation(&record), None);
    }
}
