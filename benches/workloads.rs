//! Times each workload's warm rounds on flatjvm and on HotSpot.
//!
//! One JVM runs rounds without end and prints the time of each; criterion's iterations are those rounds. So neither
//! start-up nor compilation is counted, and each is paid once.

#[path = "../tests/support/mod.rs"]
pub mod support;

use std::cell::LazyCell;
use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};

use support::Classes;

const WARM_UP_ROUNDS: usize = 5;

/// A JVM that is running a workload.
struct Rounds {
    jvm: Child,
    stderr: Lines<BufReader<ChildStderr>>,
    warm: Vec<Duration>,
}

impl Rounds {
    fn start(jvm: fn() -> Command, classes: &Classes, program: &Path) -> Rounds {
        let name = support::main_class(program);
        // The endless run never prints its checksum, and a wrong result must not be timed.
        support::run(&mut classes.command(jvm(), &[name, "2"])).matches_recording(program);
        let mut jvm = classes.command(jvm(), &[name, &i32::MAX.to_string()]).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(jvm.stderr.take().unwrap()).lines();
        let mut rounds = Rounds { jvm, stderr, warm: Vec::new() };
        rounds.time(WARM_UP_ROUNDS);
        rounds.warm.clear();
        rounds
    }

    /// The total time of the next `count` rounds.
    fn time(&mut self, count: usize) -> Duration {
        let first = self.warm.len();
        for _ in 0..count {
            let line = self.stderr.next().expect("the JVM stopped").unwrap();
            let micros = line.strip_suffix(" us").and_then(|line| line.rsplit(' ').next()?.parse().ok());
            self.warm.push(Duration::from_micros(micros.unwrap_or_else(|| panic!("not a round's time: {line}"))));
        }
        self.warm[first..].iter().sum()
    }

    fn median(mut self) -> Duration {
        self.warm.sort();
        self.warm[self.warm.len() / 2]
    }
}

impl Drop for Rounds {
    fn drop(&mut self) {
        let _ = self.jvm.kill().and_then(|()| self.jvm.wait());
    }
}

fn hotspot() -> Command {
    support::jdk_tool("java")
}

fn workloads(criterion: &mut Criterion) {
    for folder in ["values", "library", "loops", "general"] {
        for program in support::programs_in(&format!("benches/workloads/{folder}")) {
            let name = format!("{folder}/{}", support::main_class(&program));
            // Criterion calls only the benchmarks that pass its filter, so the others start nothing.
            let classes = LazyCell::new(|| Classes::from_file(&program));
            let mut group = criterion.benchmark_group(&name);
            group.sampling_mode(SamplingMode::Flat);
            let medians =
                [("flatjvm", support::flatjvm as fn() -> Command), ("hotspot", hotspot)].map(|(label, jvm)| {
                    let mut rounds = None;
                    group.bench_function(label, |bencher| {
                        let rounds = rounds.get_or_insert_with(|| Rounds::start(jvm, &classes, &program));
                        bencher.iter_custom(|count| rounds.time(count as usize));
                    });
                    rounds.map(Rounds::median)
                });
            group.finish();
            if let [Some(ours), Some(theirs)] = medians {
                let ratio = theirs.div_duration_f64(ours);
                println!("{name}: {ratio:.2}x HotSpot's speed (median round {ours:.1?} against {theirs:.1?})\n");
            }
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(3));
    targets = workloads
}
criterion_main!(benches);
