//! Reads a saved log, which may come from a later version or from a VM that was killed.

use std::io::{self, BufRead};

use crate::{Event, Record};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line} is not an event: {cause}")]
    Malformed { line: usize, cause: serde_json::Error },
}

/// Reads every known event. Unknown events and fields are passed over, and so is a last line that was cut short.
pub fn read(mut log: impl BufRead) -> Result<Vec<Record>, ReadError> {
    let mut records = Vec::new();
    let mut text = Vec::new();
    let mut line = 0;
    while log.read_until(b'\n', &mut text)? > 0 {
        line += 1;
        match serde_json::from_slice(&text) {
            Ok(Record { event: Event::Unknown, .. }) => {}
            Ok(record) => records.push(record),
            Err(_) if text.trim_ascii().is_empty() => {}
            Err(cause) if cause.is_eof() && !text.ends_with(b"\n") => {}
            Err(cause) => return Err(ReadError::Malformed { line, cause }),
        }
        text.clear();
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeoptReason;

    const START: &str = r#"{"event":"start","format":1,"micros":0}"#;

    #[test]
    fn later_versions_are_readable() {
        let log = r#"{"event":"sample","micros":1,"stack":[]}
            {"event":"deopt","micros":2,"compile_id":1,"method":"A.b","bci":0,"line":3,"reason":"new","extra":1}"#;
        let records = read(log.as_bytes()).unwrap();
        assert!(matches!(records[..], [Record { micros: 2, event: Event::Deopt { reason: DeoptReason::Other, .. } }]));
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
