//! Finds the places where code visibly relies on an object's identity.
//!
//! A forward dataflow gives each register the type that its source declares: a parameter, field, result, cast or
//! `new`. Where two different types meet, nothing is known, so an object that travels as `Object` is missed.

use crate::bytecode::Fault;
use crate::flow::Fact;
use crate::{AccessFlags, Bci, Call, ClassFile, Error, Instruction, Kind, Member, Operand, Reg, descriptor};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reliance {
    /// `synchronized`, `wait` or `notify`.
    Monitor,
    /// A `Reference`, a key of a `WeakHashMap`, or a `Cleaner`.
    WeakReference,
    /// `==` or `!=`.
    Comparison,
    /// `System.identityHashCode`, or a key of an `IdentityHashMap`.
    IdentityHash,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IdentityUse {
    /// The internal name of the object's class.
    pub class: String,
    pub bci: Bci,
    pub reliance: Reliance,
}

/// Internal names, as the pool spells classes and arrays.
type Types<'a> = BTreeMap<Reg, &'a str>;
/// The type of the null constant, which gives way to any other.
const NULL: &str = "";

impl ClassFile {
    pub fn identity_uses(&self, method: &Member) -> Result<BTreeSet<IdentityUse>, Error> {
        let mut uses = BTreeSet::new();
        if self.code(method).is_none() {
            return Ok(uses);
        }
        let decoded = self.decode(method)?;
        // The usual shortcut at the start of `equals` stays right for a value.
        let is_equals = (self.utf8(method.name), self.utf8(method.descriptor)) == ("equals", "(Ljava/lang/Object;)Z");
        let states = decoded
            .flow_forward(self.parameter_types(method), |instruction, before| Ok(self.types_after(instruction, before)))
            .map_err(|fault: Fault| self.verify_error(method, 0, fault))?;
        for ((instruction, &bci), types) in decoded.instructions.iter().zip(&decoded.bcis).zip(&states) {
            let Some(types) = types else { continue };
            let mut note = |reg: Reg, reliance| {
                let class = types.get(&reg).filter(|&&class| class != NULL);
                uses.extend(class.map(|&class| IdentityUse { class: class.to_owned(), bci, reliance }));
            };
            match *instruction {
                Instruction::MonitorEnter { object } => note(object, Reliance::Monitor),
                Instruction::Branch { kind: Kind::Ref, left, right: Operand::Reg(right), .. }
                    if [left, right]
                        .iter()
                        .all(|&it| types.get(&it) != Some(&NULL) && !(is_equals && it == Reg(0))) =>
                {
                    note(left, Reliance::Comparison);
                    note(right, Reliance::Comparison);
                }
                Instruction::Invoke(ref call) => {
                    if let Some((position, reliance)) = self.reliance_of(call, types) {
                        call.arguments.get(position).into_iter().for_each(|&(reg, _)| note(reg, reliance));
                    }
                }
                _ => {}
            }
        }
        Ok(uses)
    }

    /// Which argument's identity a call of the class library needs.
    fn reliance_of(&self, call: &Call, types: &Types) -> Option<(usize, Reliance)> {
        let method = self.member_ref(call.method);
        let receiver = call.arguments.first().filter(|_| call.kind.has_receiver()).and_then(|(reg, _)| types.get(reg));
        let owners = [self.class_name(method.class), receiver.copied().unwrap_or_default()];
        let takes_key = method.descriptor.starts_with("(Ljava/lang/Object;") && method.name != "containsValue";
        owners.into_iter().find_map(|owner| match (owner.strip_prefix("java/").unwrap_or_default(), method.name) {
            (_, "wait" | "notify" | "notifyAll")
                if call.kind.has_receiver() && matches!(method.descriptor, "()V" | "(J)V" | "(JI)V") =>
            {
                Some((0, Reliance::Monitor))
            }
            ("lang/System", "identityHashCode") => Some((0, Reliance::IdentityHash)),
            ("util/IdentityHashMap", _) if takes_key => Some((1, Reliance::IdentityHash)),
            ("lang/ref/WeakReference" | "lang/ref/SoftReference" | "lang/ref/PhantomReference", "<init>")
            | ("lang/ref/Cleaner", "register")
            | ("util/WeakHashMap", "put" | "putIfAbsent" | "computeIfAbsent" | "compute" | "merge") => {
                Some((1, Reliance::WeakReference))
            }
            _ => None,
        })
    }

    fn parameter_types(&self, method: &Member) -> Types<'_> {
        let receiver = (!method.flags.contains(AccessFlags::STATIC)).then(|| Some(self.name()));
        let parameters = descriptor::parameters(self.utf8(method.descriptor)).map(descriptor::class_name);
        (0..).map(Reg).zip(receiver.into_iter().chain(parameters)).filter_map(|(reg, ty)| Some((reg, ty?))).collect()
    }

    fn types_after<'a>(&'a self, instruction: &Instruction, before: &Types<'a>) -> Types<'a> {
        let ty = match *instruction {
            Instruction::Constant { kind: Kind::Ref, .. } => Some(NULL),
            Instruction::Move { src, .. } => before.get(&src).copied(),
            Instruction::New { class, .. } | Instruction::CheckCast { class, .. } => Some(self.class_name(class)),
            Instruction::GetField { field, .. } | Instruction::GetStatic { field, .. } => {
                descriptor::class_name(self.member_ref(field).descriptor)
            }
            Instruction::Invoke(ref call) => {
                descriptor::class_name(descriptor::result(self.member_ref(call.method).descriptor))
            }
            Instruction::ArrayLoad { array, .. } => {
                before.get(&array).and_then(|array| descriptor::class_name(array.strip_prefix('[')?))
            }
            _ => None,
        };
        let changed = match *instruction {
            Instruction::CheckCast { object, .. } => Some(object),
            _ => instruction.def().map(|(dst, _)| dst),
        };
        let mut after = before.clone();
        if let Some(reg) = changed {
            after.remove(&reg);
            after.extend(ty.map(|ty| (reg, ty)));
        }
        after
    }
}

impl<'a> Fact for Types<'a> {
    fn merged(&self, other: &Self) -> Self {
        let common = |(reg, &old): (&Reg, &&'a str)| match (old, *other.get(reg)?) {
            (NULL, ty) | (ty, NULL) => Some((*reg, ty)),
            (old, ty) => (old == ty).then_some((*reg, ty)),
        };
        self.iter().filter_map(common).collect()
    }

    fn size(&self) -> usize {
        self.len()
    }
}
