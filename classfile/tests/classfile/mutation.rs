//! Damaged class files give errors or sound code, never a panic.

use crate::support::{Builder, Method, World, image_classes};
use crate::{decoding, verification};
use flatjvm_classfile::Trust;

fn exercise(world: &World, bytes: &[u8], trust: Trust) -> bool {
    crate::support::exercise(bytes, trust, |class| world.verify(class).is_ok())
}

#[test]
fn mutants_are_refused_or_sound() {
    let world = verification::world();
    let mut seeds =
        image_classes("/java.base/java/(util/(concurrent/Exchanger|ArrayDeque|KeyValueHolder)|lang/Runtime).*");
    seeds.extend(decoding::SUBROUTINES.map(|body| Builder::new(49).with(Method("static f(I)I", body))));
    seeds.extend(verification::accepted_classes());
    let mut random = fastrand::Rng::with_seed(1);
    let rounds = 100_000;
    let mut verified = 0;
    for _ in 0..rounds {
        let mut bytes = random.choice(&seeds).unwrap().clone();
        if random.u8(..4) == 0 {
            bytes[7] = random.u8(45..=50);
        }
        for _ in 0..random.u8(1..4) {
            // The code is in the second half.
            let first = if random.u8(..4) == 0 { 0 } else { bytes.len() / 2 };
            let at = random.usize(first..bytes.len());
            bytes[at] = match random.u8(..4) {
                0 => random.u8(..),
                1 => bytes[at] ^ (1 << random.u8(..8)),
                2 => bytes[at].wrapping_add_signed(random.i8(-3..=3)),
                _ => bytes[random.usize(..bytes.len())],
            };
        }
        let trust = if random.u8(..8) == 0 { Trust::Trusted } else { Trust::Untrusted };
        verified += usize::from(exercise(world, &bytes, trust));
    }
    assert!((rounds / 50..rounds / 2).contains(&verified), "{verified} mutants verified");
}

#[test]
fn subroutines_that_multiply_are_refused() {
    let level = |n| format!("s{n}: astore {n}; jsr s{0}; jsr s{0}; ret {n}\n", n + 1);
    let body = format!("limits 1 50; jsr s0; return\n{}s40: astore 40; ret 40", (0..40).map(level).collect::<String>());
    let class = crate::support::parse(&Builder::new(49).with(Method("static f()V", &body)));
    assert!(verification::world().verify(&class).unwrap_err().message.starts_with("Method is too complex"));
    assert!(class.decode(&class.methods[0]).unwrap_err().message.starts_with("Method is too"));
}

/// Each pass leaves one more return address on the stack, and so is a new context, with a copy of all of them.
#[test]
fn a_subroutine_that_calls_itself_is_refused() {
    let class = crate::support::parse(&Builder::new(49).with(Method("static f()V", "again: jsr again; return")));
    assert!(class.decode(&class.methods[0]).unwrap_err().message.starts_with("Method is too complex"));
}

#[test]
fn the_largest_methods_are_accepted() {
    let step = |n| {
        format!(
            "a{n}: iload_0; ifeq b{n}; invokestatic p/T.g()V; b{n}: goto a{}; h{n}: athrow; try a{n} b{n} h{n}\n",
            n + 1
        )
    };
    let body = format!("{}a5900: return", (0..5900).map(step).collect::<String>());
    assert!(exercise(verification::world(), &Builder::new(49).with(Method("static f(I)V", &body)), Trust::Untrusted));
    let class = crate::support::parse(&Builder::new(49).with(Method("static f(I)V", &body)));
    assert_eq!(class.decode(&class.methods[0]).unwrap().handlers.len(), 5900);
}
