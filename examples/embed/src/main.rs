//! Prices tickets with `examples/Fares.java`, and prints what the VM does about it.

use anyhow::{Context, Result, bail};
use vm::Options;
use vm::embed::{Event, Jvm, Value};

fn main() -> Result<()> {
    let classes = std::env::args().nth(1).context("usage: flatjvm-embed FOLDER_OF_FARES_CLASS")?;
    let options = Options { properties: vec![("java.class.path".into(), classes)], batch: true, ..Options::default() };
    let (jvm, events) = Jvm::start_with_events(options)?;

    for month in 0..2 {
        let mut takings = 0;
        for ticket in 0..50_000 {
            match jvm.call_static("Fares", "fare", "(II)I", &[Value::Int(month), Value::Int(ticket % 5)])? {
                Value::Int(fare) => takings += fare,
                other => bail!("a fare of {other:?}"),
            }
        }
        println!("month {month}: {takings}");
        for record in events.try_iter() {
            match record.event {
                Event::Compile { method, .. } if method == "Fares.fare" => println!("  compiled {method}"),
                Event::Deopt { method, line: Some(line), reason, .. } if method == "Fares.fare" => {
                    println!("  deoptimized at line {line}: {reason}");
                }
                _ => {}
            }
        }
    }
    Ok(())
}
