//! Reads a saved log, which may come from a later version or from a VM that was killed.

use std::io::{self, BufRead, Read};

use crate::{Event, FORMAT, Record};

/// No `start` event is longer. A file that is no log may have no lines at all.
const LONGEST_START: u64 = 1 << 16;
/// An editor may have added it.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line} is not an event: {cause}")]
    Malformed { line: usize, cause: serde_json::Error },
    #[error("it is not an event log of flatjvm, which begins with a start event")]
    NotALog,
    #[error("it is in format {0}, and this flatjvm reads up to format {FORMAT}: use a newer one")]
    Newer(u64),
}

/// Gives `visit` the events of a whole log, after checking that it is one. A log that breaks off is read as far as
/// it goes, and the result then says so.
pub fn visit_log(mut log: impl BufRead, visit: impl FnMut(Record)) -> Result<Option<String>, ReadError> {
    let mut first = Vec::new();
    log.by_ref().take(LONGEST_START).read_until(b'\n', &mut first)?;
    let first = first.trim_prefix(BYTE_ORDER_MARK);
    let start: serde_json::Value = serde_json::from_slice(first).map_err(|_| ReadError::NotALog)?;
    match start["format"].as_u64().filter(|_| start["event"] == "start") {
        None => return Err(ReadError::NotALog),
        Some(format) if format > FORMAT.into() => return Err(ReadError::Newer(format)),
        Some(_) => {}
    }
    match visit_events(first.chain(log), visit) {
        Ok(None) => Ok(None),
        Ok(Some(line)) => Ok(Some(format!("The log is cut short in line {line}, and was read up to there."))),
        Err(error @ ReadError::Malformed { .. }) => Ok(Some(format!("The log was read up to where {error}."))),
        Err(error) => Err(error),
    }
}

/// Reads every known event. Unknown events and fields are passed over, and so is a last line that was cut short.
pub fn read(log: impl BufRead) -> Result<Vec<Record>, ReadError> {
    let mut records = Vec::new();
    visit_events(log, |record| records.push(record))?;
    Ok(records)
}

/// Gives the number of the last line if that was cut short.
fn visit_events(mut log: impl BufRead, mut visit: impl FnMut(Record)) -> Result<Option<usize>, ReadError> {
    let mut text = Vec::new();
    let mut line = 0;
    while log.read_until(b'\n', &mut text)? > 0 {
        line += 1;
        match serde_json::from_slice(&text) {
            Ok(Record { event: Event::Unknown, .. }) => {}
            Ok(record) => visit(record),
            Err(_) if text.trim_ascii().is_empty() => {}
            Err(cause) if cause.is_eof() && !text.ends_with(b"\n") => return Ok(Some(line)),
            Err(cause) => return Err(ReadError::Malformed { line, cause }),
        }
        text.clear();
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeoptReason;

    const START: &str = r#"{"event":"start","format":1,"micros":0}"#;

    #[test]
    fn later_versions_are_readable() {
        let log = r#"{"event":"weather","micros":1,"stack":[]}
            {"event":"deopt","micros":2,"compile_id":1,"method":"A.b","bci":0,"line":3,"reason":"new","extra":1}"#;
        let records = read(log.as_bytes()).unwrap();
        std::assert_matches!(
            records[..],
            [Record { micros: 2, event: Event::Deopt { reason: DeoptReason::Other, .. } }]
        );
    }

    #[test]
    fn the_last_line_may_be_cut_anywhere() {
        let last = r#"{"event":"bailout","method":"Größe.f","descriptor":"()V","reason":"a\nb","x":null,"micros":12}"#;
        for length in 0..last.len() {
            let log = [START.as_bytes(), b"\r\n", &last.as_bytes()[..length]].concat();
            assert_eq!(read(&log[..]).unwrap().len(), 1, "cut at {length}");
        }
    }

    #[test]
    fn a_broken_line_is_named() {
        for broken in ["{\"event\":\n", "not a log"] {
            let error = read(format!("{START}\n\n{broken}").as_bytes()).unwrap_err();
            assert!(error.to_string().starts_with("line 3 is not an event"), "{error}");
        }
    }
}
