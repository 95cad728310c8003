//! A quick, fixed part of differential testing. `docs/testing.md` says how to run more.

use differential::{MODES, Setup, Tester, generate};

#[test]
fn generated_programs_print_the_same_everywhere() {
    let programs: Vec<_> = (0..20).map(generate).collect();
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/differential");
    let setup = Setup::new(env!("CARGO_BIN_EXE_flatjvm").as_ref(), cache.as_ref()).unwrap();
    let mut tester = Tester::new(&setup).unwrap();
    let failures: Vec<_> = tester.check(&programs, MODES).unwrap().iter().map(ToString::to_string).collect();
    assert!(failures.is_empty(), "{}\n\nTo shrink seed N: make differential SEEDS=N..N+1", failures.join("\n\n"));
}
