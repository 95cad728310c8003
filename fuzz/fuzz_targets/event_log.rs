//! Any bytes are refused as an event log, or else give every kind of report.

#![no_main]

use flatjvm_report::{Form, Report};

const START: &[u8] = br#"{"event":"start","format":1,"micros":0}"#;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(report) = Report::read(bytes) else { return };
    for form in [Form::Page { source_path: None }, Form::Trace, Form::CollapsedStacks] {
        report.write(form, &mut std::io::sink()).unwrap();
    }
    _ = (report.summary(), report.changes_since(&Report::read(START).unwrap()), report.changes_since(&report));
});
