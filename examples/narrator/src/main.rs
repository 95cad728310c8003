//! Tells what the VM does to one class, with the source line of each event:
//!
//! ```text
//! flatjvm -Xbatch --events /dev/stdout Demo | flatjvm-narrator Route.java
//! ```
//!
//! The program's own output passes through. Events about other classes, the JDK's among them, are dropped.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use report::Event;

fn main() -> Result<()> {
    let path = PathBuf::from(env::args_os().nth(1).context("usage: flatjvm-narrator Class.java")?);
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let class = path.file_stem().unwrap_or_default().to_string_lossy();
    let source = Source { class: &class, text: &text };
    for line in io::stdin().lines() {
        io::stdout().write_all(source.narrate(line? + "\n").as_bytes())?;
    }
    Ok(())
}

struct Source<'a> {
    class: &'a str,
    text: &'a str,
}

impl Source<'_> {
    fn narrate(&self, line: String) -> String {
        // An event may land in the middle of a line that the program writes in pieces.
        let Some(start) = line.find(r#"{"event":"#) else { return line };
        let Ok(records) = report::read(&line.as_bytes()[start..]) else { return line };
        let told: String = records.iter().filter_map(|record| self.describe(&record.event)).collect();
        format!("{}{told}", &line[..start])
    }

    fn describe(&self, event: &Event) -> Option<String> {
        let (method, story, line) = match event {
            Event::Compile { method, osr_bci, compile_micros, loops, .. } => {
                let what = if osr_bci.is_some() { "the running loop of " } else { "" };
                let mut story = format!("compiled {what}{method} in {:.1} ms", *compile_micros as f64 / 1e3);
                if let Some(first) = loops.first() {
                    story += &format!("; checks per iteration: {} -> {}", first.checks_before, first.checks);
                }
                (method, story, loops.first().and_then(|first| first.line))
            }
            Event::Deopt { method, reason, line, .. } => (method, format!("deoptimized {method}: {reason}"), *line),
            Event::Bailout { method, reason, .. } => (method, format!("could not compile {method}: {reason}"), None),
            _ => return None,
        };
        let is_ours = method.rsplit_once('.')?.0 == self.class;
        is_ours.then(|| format!("   {story}\n{}", line.and_then(|line| self.quote(line)).unwrap_or_default()))
    }

    fn quote(&self, line: u32) -> Option<String> {
        let code = self.text.lines().nth(line.checked_sub(1)? as usize)?;
        Some(format!("       {}.java:{line}   {}\n", self.class, code.trim()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_classs_events_are_told() {
        let source = Source { class: "Route", text: "class Route {\r\n    return p.x();\r\n}" };
        let deopt = |method| {
            let place = format!(r#""method":"{method}","bci":0,"line":2"#);
            format!(r#"{{"event":"deopt","micros":1,"compile_id":1,{place},"reason":"null_value"}}"#) + "\n"
        };
        assert_eq!(
            source.narrate(deopt("Route.length")),
            "   deoptimized Route.length: null_value\n       Route.java:2   return p.x();\n"
        );
        assert_eq!(source.narrate(format!("=> 1.5{}", deopt("java.lang.String.length"))), "=> 1.5");
        assert_eq!(source.narrate("plain {text}\n".into()), "plain {text}\n");
    }
}
