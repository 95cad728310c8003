//! Bytecode verification (JVMS 4.10).
//!
//! One set of instruction rules serves two drivers: type checking against the `StackMapTable`, and inference
//! for files that are too old to have one. The class must have passed the format checks.

mod checking;
mod inference;
mod members;
mod rules;
mod stack_map;
mod strict;
mod types;

use crate::bytecode::Fault;
use crate::outline::{Budget, Outline};
use crate::{AccessFlags, ClassFile, Code, Error, ErrorKind, Member, descriptor};
use std::collections::BTreeSet;
use strict::FieldName;
use types::{Declared, Type, Types};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject<'a> {
    /// The class being verified.
    Verified,
    /// What its loader gives for this name, which is never an array's.
    Named(&'a str),
}

/// What the verifier asks about other classes. It asks only when names differ, and an error ends it.
pub trait Hierarchy {
    /// Whether the class being verified is hidden, so that its name in a descriptor means some other class.
    fn is_hidden(&self) -> bool;

    /// Whether JEP 401's rules hold of older class files too.
    fn is_preview_enabled(&self) -> bool;

    fn is_interface(&mut self, class: Subject) -> Result<bool, Error>;

    /// Whether `ancestor` is `class` or one of its superclasses.
    fn is_subclass(&mut self, class: Subject, ancestor: Subject) -> Result<bool, Error>;

    /// Whether `class` names a superclass of the class being verified, and the field or method that is found from
    /// there is protected and declared in another run-time package.
    fn is_protected_elsewhere(&mut self, class: &str, name: &str, descriptor: &str) -> Result<bool, Error>;
}

enum Refusal {
    /// Ill-typed code.
    Code(String),
    /// A malformed `StackMapTable`.
    Format(Fault),
    Hierarchy(Error),
}

impl From<Fault> for Refusal {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self::Code(fault.to_owned())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Hierarchy(error)
    }
}

type Verdict<T = ()> = Result<T, Refusal>;

#[derive(Clone, Default)]
struct Frame {
    /// Slots past the end hold `Top`.
    locals: Vec<Type>,
    stack: Vec<Type>,
    /// A constructor may not yet have called another.
    this_is_uninitialized: bool,
    /// The strict fields that it may not yet have set.
    unset: BTreeSet<FieldName>,
}

impl Frame {
    fn local(&self, slot: usize) -> Type {
        self.locals.get(slot).copied().unwrap_or(Type::Top)
    }

    fn size_in_bytes(&self) -> usize {
        size_of::<Self>() + size_of::<Type>() * (self.locals.len() + self.stack.len() + self.unset.len())
    }
}

struct MethodVerifier<'v, 'a> {
    types: &'v mut Types<'a>,
    code: Code<'a>,
    outline: Outline,
    /// `None` for void.
    result: Option<Type>,
    /// What each row of the exception table catches.
    caught: Vec<Type>,
    bci: usize,
    frame: Frame,
}

pub fn verify(class: &ClassFile, hierarchy: &mut impl Hierarchy) -> Result<(), Error> {
    verify_class(&mut Types::new(class, hierarchy))
}

fn verify_class(types: &mut Types) -> Result<(), Error> {
    let class = types.class;
    let mut verify_all = |driver: Driver| {
        class.methods.iter().try_for_each(|method| {
            let mut bci = 0;
            verify_method(types, method, driver, &mut bci).map_err(|refusal| (method, bci, refusal))
        })
    };
    let (check, infer): (Driver, Driver) = (|verifier| verifier.check_types(), |verifier| verifier.infer_types());
    let verdict = match verify_all(if class.major < 50 { infer } else { check }) {
        Err((_, _, Refusal::Code(_) | Refusal::Format(_))) if class.major == 50 => verify_all(infer),
        verdict => verdict,
    };
    verdict.map_err(|(method, bci, refusal)| match refusal {
        Refusal::Code(reason) => class.verify_error(method, bci, &reason),
        Refusal::Format(reason) => Error { kind: ErrorKind::ClassFormat, ..class.verify_error(method, bci, reason) },
        Refusal::Hierarchy(error) => error,
    })
}

type Driver = fn(&mut MethodVerifier) -> Verdict;

/// Leaves in `bci` where it stopped.
fn verify_method(types: &mut Types, method: &Member, driver: Driver, bci: &mut usize) -> Verdict {
    let class = types.class;
    let Some(code) = class.code(method) else { return Ok(()) };
    types.budget = Budget::new();
    let outline = Outline::of(&code, &mut types.budget).map_err(|(at, fault)| {
        *bci = at;
        fault
    })?;
    let mut caught = Vec::with_capacity(code.try_ranges().len());
    for range in code.try_ranges() {
        *bci = range.target;
        let exception = range.class.map_or(Ok(Declared::THROWABLE), |index| types.class_at(index))?;
        if !types.is_subtype(exception, Declared::THROWABLE)? {
            return Err("Catch type is not a subclass of Throwable".into());
        } else if code.max_stack == 0 {
            return Err("Operand stack overflow".into());
        }
        caught.push(Type::Object(exception));
    }
    *bci = 0;

    let signature = class.utf8(method.descriptor);
    let this_is_uninitialized = class.utf8(method.name) == "<init>" && class.super_name().is_some();
    let mut frame = Frame { this_is_uninitialized, ..Frame::default() };
    if this_is_uninitialized {
        types.budget.spend(class.fields.len())?;
        frame.unset = strict::instance_fields(class).map(strict::name_of).collect();
    }
    if !method.flags.contains(AccessFlags::STATIC) {
        frame.locals.push(if this_is_uninitialized { Type::UninitializedThis } else { Type::Object(types.own()) });
    }
    for parameter in descriptor::parameters(signature) {
        Type::of(types.described(parameter)?).append_to(&mut frame.locals);
    }
    let result = types.result_of(signature)?;
    let mut verifier = MethodVerifier { types, code, outline, result, caught, bci: 0, frame };
    let verdict = driver(&mut verifier);
    *bci = verifier.bci;
    verdict
}

impl MethodVerifier<'_, '_> {
    /// Calls `reach` for each handler of the present instruction, with the frame that the handler would get.
    fn reach_handlers(&mut self, mut reach: impl FnMut(&mut Self, usize) -> Verdict) -> Verdict {
        if self.caught.is_empty() {
            return Ok(());
        }
        self.types.budget.spend(self.caught.len())?;
        let stack = std::mem::take(&mut self.frame.stack);
        for (row, range) in self.code.try_ranges().enumerate() {
            if range.covers(self.bci) {
                self.frame.stack.clear();
                self.frame.stack.push(self.caught[row]);
                reach(self, range.target)?;
            }
        }
        self.frame.stack = stack;
        Ok(())
    }
}
