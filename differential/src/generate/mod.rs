//! Makes a Java program from a seed.
//!
//! Every program compiles, ends, and prints the same on any correct JVM. On the tame inputs of `Trial.java` it
//! seldom throws, so that most of its code gets hot. Each method leaves out a random share of the constructs, which
//! makes the rest meet each other more often than one even mix would.

mod classes;
mod expressions;
mod inputs;
mod library;
mod loops;
mod methods;
mod numbers;
mod statements;
mod types;

use std::collections::BTreeMap;

use fastrand::Rng;

use self::classes::Field;
use self::methods::{Method, Scope};
use self::types::{PRIMITIVES, Type};
use crate::code::{Code, Program, code};

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let has_kernels = rng.u8(..3) == 0;
    let mut generator = Generator {
        length: if has_kernels { rng.u32(30..80) } else { [9, 14, 20, 36][rng.usize(..4)] },
        has_kernels,
        observes_values: rng.u8(..3) == 0,
        rng,
        members: BTreeMap::new(),
        palette: Vec::new(),
        values: Vec::new(),
        cell: Vec::new(),
        methods: Vec::new(),
        scope: Scope::default(),
        names: 0,
    };
    generator.declare_classes();
    for _ in 0..generator.rng.usize(2..6) {
        generator.helper();
    }
    let trials: Code = (0..4).map(|_| code!("$();\n", generator.trial()).statement()).collect();
    generator.declare("main", code!("public static void main(String[] args) {\n$}\n", trials));
    Program { name: format!("Seed{seed}"), members: generator.members, observes_values: generator.observes_values }
}

struct Generator {
    rng: Rng,
    /// Of every array, in a tame call.
    length: u32,
    /// Whether the methods on trial are plain loops over arrays.
    has_kernels: bool,
    observes_values: bool,
    members: BTreeMap<String, Code>,
    /// The types in use. Each has a static field.
    palette: Vec<Type>,
    /// The fields of each value class.
    values: Vec<Vec<Field>>,
    cell: Vec<Field>,
    /// Those that later methods may call.
    methods: Vec<Method>,
    scope: Scope,
    names: u32,
}

/// A weight, and a way to make some code that gives `None` where it does not apply.
type Production<'a> = (u32, &'a dyn Fn(&mut Generator) -> Option<Code>);

impl Generator {
    fn declare(&mut self, name: &str, member: Code) {
        self.members.insert(name.to_owned(), member);
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Tries the productions that this method uses, in a weighted random order.
    fn produce(&mut self, productions: &[Production]) -> Option<Code> {
        let left_out = self.scope.left_out.rotate_left(productions.len() as u32 * 7);
        let weight = |(index, production): (usize, &Production)| production.0 * u32::from(left_out >> index & 1 == 0);
        let mut weights: Vec<u32> = productions.iter().enumerate().map(weight).collect();
        while let total @ 1.. = weights.iter().sum() {
            let (point, mut sum) = (self.rng.u32(..total), 0);
            let index = weights.iter().position(|weight| {
                sum += weight;
                sum > point
            })?;
            if let Some(code) = productions[index].1(self) {
                return Some(code);
            }
            weights[index] = 0;
        }
        None
    }

    /// A type of the program that passes `test`, more often one that this method favours.
    fn type_where(&mut self, test: impl Fn(&Type) -> bool) -> Option<Type> {
        let favoured = self.scope.variables.iter().map(|variable| &variable.ty);
        let types = favoured.clone().chain(favoured).chain(&self.palette);
        self.rng.choice(types.filter(|ty| test(ty)).cloned().collect::<Vec<_>>())
    }

    fn any_type(&mut self) -> Type {
        self.type_where(|_| true).unwrap_or(Type::Int)
    }

    fn primitive(&mut self) -> Type {
        if self.one_in(3) { Type::Int } else { self.pick(&PRIMITIVES) }
    }
}

#[cfg(test)]
mod tests {
    use super::generate;

    #[test]
    fn a_seed_names_one_program() {
        assert_eq!(generate(7).source(), generate(7).source());
        assert_ne!(generate(7).source().replace("Seed7", "Seed8"), generate(8).source());
    }
}
