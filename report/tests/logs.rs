//! Reports from saved logs, old and damaged ones among them.

use std::fs;

use flatjvm_report::{compare_logs, write_report};
use serde_json::Value;

/// As the first release wrote them. These must always open.
const FIRST_FORMAT: &str = r#"{"event":"start","format":1,"micros":0}
{"event":"compile","id":1,"method":"Route.length","descriptor":"([LRoute$Point;)J","osr_bci":null,"compile_micros":900,"bytecodes":60,"loops":[{"line":21,"checks_before":4,"checks":2}],"micros":2000}
{"event":"deopt","compile_id":1,"method":"Route.length","bci":4,"file":"Route.java","line":22,"reason":"null_value","inlined_into":[{"method":"Demo.step","bci":9,"file":null,"line":null}],"micros":3000}
{"event":"invalidate","compile_id":1,"method":"Route.length","reason":"null_value","micros":3001}
{"event":"collection","full":false,"cause":"Allocation Failure","before_bytes":9,"after_bytes":1,"capacity_bytes":20,"pause_micros":50,"micros":4000}
"#;
const SAMPLES: &str = r#"{"event":"queue","method":"Größe.b","descriptor":"()V","osr_bci":null,"calls":1,"iterations":0,"micros":6000}
{"event":"samples","methods":[{"method":"Größe.a","descriptor":"()V"},{"method":"Größe.b","descriptor":"()V"}],"stacks":[[null,0,3,"compiled"],[0,1,7,"interpreted"]],"threads":["main"],"samples":[{"at":5000,"cpu_micros":1000,"activity":"interpreted","stack":1},{"at":8000,"cpu_micros":3000,"activity":"interpreted","stack":1},{"at":9000,"cpu_micros":1000,"activity":"compiled","stack":0}],"micros":9000}
"#;
const EXIT: &str = "{\"event\":\"exit\",\"allocated_bytes\":1,\"micros\":10000}\n";

/// The summary and the file, or the error.
fn report(log: impl AsRef<[u8]>, name: &str) -> Result<(String, String), String> {
    let folder = tempfile::tempdir().unwrap();
    let [path, file] = ["log.jsonl", name].map(|name| folder.path().join(name));
    fs::write(&path, log).unwrap();
    let summary = write_report(&path, &file, &[]).map_err(|error| error.to_string())?;
    Ok((summary, fs::read_to_string(file).unwrap()))
}

#[test]
fn the_first_format_opens() {
    let (summary, page) = report(["\u{feff}", FIRST_FORMAT, EXIT].concat().replace('\n', "\r\n"), "page.html").unwrap();
    assert!(
        summary.contains("1  null_value        Route.length (Route.java:22)") && !summary.contains("Notice"),
        "{summary}"
    );
    assert!(page.contains(r#""label":"Route.length""#));
}

#[test]
fn a_log_that_is_cut_anywhere_opens_with_a_notice() {
    let log = [FIRST_FORMAT, SAMPLES].concat();
    for length in FIRST_FORMAT.len()..log.len() {
        let (summary, _) = report(&log.as_bytes()[..length], "stacks.collapsed").unwrap();
        assert!(summary.contains("Notice") && summary.contains("1 deoptimizations"), "cut at {length}: {summary}");
    }
    let (summary, _) = report([FIRST_FORMAT, "\0\0\0\n", EXIT].concat(), "stacks.collapsed").unwrap();
    assert!(summary.contains("line 6 is not an event"), "{summary}");
}

#[test]
fn other_files_are_refused() {
    for other in [&b""[..], b"hello\n", b"\xca\xfe\xba\xbe", b"{\"name\":1}\n", b"[1]", EXIT.as_bytes()] {
        assert!(report(other, "page.html").unwrap_err().contains("not an event log"));
    }
    assert!(report("{\"event\":\"start\",\"format\":2}\n", "page.html").unwrap_err().contains("format 2"));
    assert!(report(FIRST_FORMAT, "log.jsonl").unwrap_err().contains("the log itself"));
}

#[test]
fn samples_of_unknown_stacks_are_left_out() {
    for (right, wrong) in
        [("[0,1,7,", "[1,1,7,"), ("[0,1,7,", "[0,9,7,"), ("\"stack\":1", "\"stack\":5"), ("[\"main\"]", "[]")]
    {
        let (summary, _) = report([FIRST_FORMAT, &SAMPLES.replace(right, wrong), EXIT].concat(), "trace.json").unwrap();
        assert!(summary.contains("samples is missing"), "{summary}");
    }
}

#[test]
fn interpreting_a_queued_method_counts_as_waiting() {
    let (summary, stacks) = report([FIRST_FORMAT, SAMPLES, EXIT].concat(), "stacks.collapsed").unwrap();
    assert!(summary.contains("60.0%  interpreting, waiting for the compiler"), "{summary}");
    assert_eq!(stacks, "Größe.a_[j] 1000\nGröße.a_[j];Größe.b_[0] 4000\n");
}

#[test]
fn a_trace_nests_its_frames() {
    let trace: Value =
        serde_json::from_str(&report([FIRST_FORMAT, SAMPLES, EXIT].concat(), "trace.json").unwrap().1).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] != "M");
    let phases: Vec<_> = events.map(|event| format!("{}{}", event["ph"].as_str().unwrap(), event["ts"])).collect();
    assert_eq!(phases.join(" "), "X1100 i3000 X3950 C3950 C4000 B4000 B4000 E8000 E9000");
}

#[test]
fn a_diff_lists_only_what_changed() {
    let folder = tempfile::tempdir().unwrap();
    let [before, after] = ["before", "after"].map(|name| folder.path().join(name));
    fs::write(&before, [FIRST_FORMAT, EXIT].concat()).unwrap();
    fs::write(&after, [FIRST_FORMAT, EXIT].concat().replace("\"checks\":2", "\"checks\":1")).unwrap();
    let diff = compare_logs(&before, &after).unwrap();
    assert!(
        diff.ends_with("last compilation\n         2         1        -1  Route.length\n")
            && !diff.contains("null_value"),
        "{diff}"
    );
}

#[test]
fn a_flood_of_deoptimizations_is_counted_and_keeps_the_page_small() {
    let flood = FIRST_FORMAT.lines().find(|line| line.contains("\"deopt\"")).unwrap().to_owned() + "\n";
    let [(_, few), (summary, many)] =
        [100, 5000].map(|count| report([FIRST_FORMAT, &flood.repeat(count), EXIT].concat(), "page.html").unwrap());
    assert!(summary.contains("storm in Route.length") && summary.contains("deoptimized 5001 times"), "{summary}");
    assert!(many.len() < few.len() + 1000);
}
