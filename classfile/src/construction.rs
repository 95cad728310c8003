//! Checks that nothing can see a value, or a null-restricted field, before its constructor has set it.
//!
//! Stock javac calls `super()` first and sets fields afterwards, so the verifier proves none of this. Here a
//! forward dataflow over each decoded constructor follows which registers hold `this` and which fields are
//! unset. While one is, `this` may only be copied, have fields set or read, and be passed to the next constructor.
//! The superclass's constructors are taken on trust: [`ClassFile::constructors_keep_this`] vouches for them.

use crate::bytecode::{self, FieldAccess, Op};
use crate::{AccessFlags, ClassFile, Decoded, Instruction, InvokeKind, Member, Pc, PoolIndex, Reg, descriptor};
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    /// The fields are all set before `this` is used, and never afterwards.
    Value,
    /// The fields are all set before `this` is used or the constructor returns.
    NullRestricted,
    /// `this` is never used.
    Confined,
}

#[derive(Clone, PartialEq, Eq)]
struct State {
    may_be_this: BTreeSet<Reg>,
    must_be_this: BTreeSet<Reg>,
    /// Indices of the watched fields that may be unset.
    unset: BTreeSet<usize>,
    may_have_escaped: bool,
}

impl State {
    /// Says whether it changed.
    fn merge(&mut self, other: &Self) -> bool {
        let merged = Self {
            may_be_this: &self.may_be_this | &other.may_be_this,
            must_be_this: &self.must_be_this & &other.must_be_this,
            unset: &self.unset | &other.unset,
            may_have_escaped: self.may_have_escaped || other.may_have_escaped,
        };
        std::mem::replace(self, merged) != *self
    }
}

struct Analysis<'a> {
    class: &'a ClassFile,
    watched: &'a [Member],
    goal: Goal,
}

impl ClassFile {
    /// Why this class cannot be a value class, if it cannot. `value_superclasses` are the superclass and its own
    /// superclasses, for as long as they are abstract value classes.
    pub fn check_value_class(&self, value_superclasses: &[&ClassFile]) -> Result<(), String> {
        let base = value_superclasses.last().unwrap_or(&self).super_name().unwrap_or_default();
        if self.flags.contains(AccessFlags::INTERFACE) {
            return Err("it is an interface".to_owned());
        } else if !matches!(base, "java/lang/Object" | "java/lang/Record" | "java/lang/Number") {
            return Err(format!("its superclass {} has identity", base.replace('/', ".")));
        }
        let is_instance = |member: &&Member| !member.flags.contains(AccessFlags::STATIC);
        let fields: Vec<_> = self.fields.iter().filter(is_instance).copied().collect();
        if !self.flags.intersects(AccessFlags::FINAL | AccessFlags::ABSTRACT) {
            return Err("it is not final".to_owned());
        } else if let Some(field) = fields.iter().find(|field| !field.flags.contains(AccessFlags::FINAL)) {
            return Err(format!("its field {} is not final", self.utf8(field.name)));
        }
        let analysis = Analysis { class: self, watched: &fields, goal: Goal::Value };
        for method in self.methods.iter().filter(|method| self.utf8(method.name) != "<init>") {
            if is_instance(&method) && method.flags.contains(AccessFlags::SYNCHRONIZED) {
                return Err(format!("its method {} is synchronized", self.source_signature(method)));
            }
            for (_, op, _) in bytecode::operations(self.code(method).map_or(&[], |code| code.bytecode)) {
                if let Op::Field(FieldAccess::PutField, index) = op
                    && let Some(field) = analysis.watched_field(index)
                {
                    let (method, field) = (self.source_signature(method), analysis.name_of(field));
                    return Err(format!("its method {method} writes the field {field}"));
                }
            }
        }
        analysis.check_constructors()?;
        value_superclasses.iter().filter(|_| !fields.is_empty()).try_for_each(|superclass| {
            let name = superclass.name().replace('/', ".");
            superclass.constructors_keep_this().map_err(|cause| format!("in its superclass {name}, {cause}"))
        })
    }

    /// Why this instance field could be seen to hold null, if it could.
    pub fn check_null_restricted(&self, field: &Member) -> Result<(), String> {
        Analysis { class: self, watched: std::slice::from_ref(field), goal: Goal::NullRestricted }.check_constructors()
    }

    /// Why a subclass's fields could be seen before this class's constructor returns, if they could.
    pub fn constructors_keep_this(&self) -> Result<(), String> {
        Analysis { class: self, watched: &[], goal: Goal::Confined }.check_constructors()
    }

    /// `Point(int, int)` for a constructor.
    pub fn source_signature(&self, method: &Member) -> String {
        let name = match self.utf8(method.name) {
            "<init>" => self.name().rsplit('/').next().unwrap_or_default(),
            name => name,
        };
        format!("{name}({})", descriptor::external_parameters(self.utf8(method.descriptor)).join(", "))
    }
}

impl Analysis<'_> {
    fn name_of(&self, field: usize) -> &str {
        self.class.utf8(self.watched[field].name)
    }

    fn is_own(&self, member: PoolIndex) -> bool {
        self.class.class_name(self.class.member_ref(member).class) == self.class.name()
    }

    fn watched_field(&self, index: PoolIndex) -> Option<usize> {
        let field = self.is_own(index).then(|| self.class.declared_field(self.class.member_ref(index)))??;
        self.watched.iter().position(|watched| watched == field)
    }

    fn check_constructors(&self) -> Result<(), String> {
        let mut constructors = self.class.methods.iter().filter(|method| self.class.utf8(method.name) == "<init>");
        constructors.try_for_each(|constructor| {
            let decoded = self.class.decode(constructor).map_err(|error| error.message)?;
            self.check(&decoded)
                .map_err(|fault| format!("its constructor {} {fault}", self.class.source_signature(constructor)))
        })
    }

    fn check(&self, constructor: &Decoded) -> Result<(), String> {
        let this = BTreeSet::from([Reg(0)]);
        let unset = (0..self.watched.len()).collect();
        let mut states = vec![None; constructor.instructions.len()];
        states[0] = Some(State { may_be_this: this.clone(), must_be_this: this, unset, may_have_escaped: false });
        let mut pending = BTreeSet::from([Pc(0)]);
        while let Some(pc) = pending.pop_first() {
            let instruction = &constructor.instructions[pc.0 as usize];
            let Some(before) = states[pc.0 as usize].clone() else { continue };
            let after = self.apply(instruction, &before)?;
            let mut flow_to = |target: Pc, state: &State| {
                let known = &mut states[target.0 as usize];
                if known.as_mut().is_none_or(|known| known.merge(state)) {
                    known.get_or_insert_with(|| state.clone());
                    pending.insert(target);
                }
            };
            instruction.targets(|target| flow_to(target, &after));
            if instruction.falls_through() {
                flow_to(Pc(pc.0 + 1), &after);
            }
            if instruction.can_throw() {
                let thrown = State { may_have_escaped: after.may_have_escaped, ..before };
                constructor.handlers_at(pc).for_each(|handler| flow_to(handler.target, &thrown));
            }
        }
        Ok(())
    }

    fn apply(&self, instruction: &Instruction, before: &State) -> Result<State, String> {
        let mut after = before.clone();
        let first_unset = before.unset.first().map(|&field| self.name_of(field));
        let may_be_this = |reg: Reg| before.may_be_this.contains(&reg);
        let mut uses_of_this = 0;
        instruction.uses(|reg, _| uses_of_this += usize::from(may_be_this(reg)));

        // The operand in which `this` is harmless.
        let harmless = match *instruction {
            Instruction::Move { src, .. } => Some(src),
            Instruction::GetField { object, field, .. } => {
                if let Some(field) = self.watched_field(field).filter(|field| before.unset.contains(field))
                    && may_be_this(object)
                {
                    return Err(format!("reads the field {} before setting it", self.name_of(field)));
                }
                Some(object)
            }
            Instruction::PutField { object, field, .. } => {
                if let Some(field) = self.watched_field(field) {
                    let is_this = before.must_be_this.contains(&object);
                    if self.goal == Goal::Value && (!is_this || before.may_have_escaped) {
                        return Err(format!("writes the field {} of a finished value", self.name_of(field)));
                    } else if is_this {
                        after.unset.remove(&field);
                    }
                }
                Some(object)
            }
            Instruction::Invoke(ref call)
                if call.kind == InvokeKind::Special && self.class.member_ref(call.method).name == "<init>" =>
            {
                let receiver = call.arguments.first().map(|&(reg, _)| reg);
                if self.is_own(call.method) && receiver.is_some_and(|reg| before.must_be_this.contains(&reg)) {
                    // That constructor is checked in its turn.
                    after.unset.clear();
                    after.may_have_escaped = true;
                }
                receiver
            }
            Instruction::Return { .. } => match first_unset {
                Some(field) if self.goal == Goal::NullRestricted => {
                    return Err(format!("returns without setting the field {field}"));
                }
                _ => None,
            },
            _ => None,
        };
        if uses_of_this > usize::from(harmless.is_some_and(may_be_this)) {
            if let Some(field) = first_unset {
                return Err(format!("lets `this` escape before setting the field {field}"));
            } else if self.goal == Goal::Confined {
                return Err("lets `this` escape".to_owned());
            }
            after.may_have_escaped = true;
        }
        if let Some((dst, _)) = instruction.def() {
            for holders in [&mut after.may_be_this, &mut after.must_be_this] {
                match instruction {
                    Instruction::Move { src, .. } if holders.contains(src) => holders.insert(dst),
                    _ => holders.remove(&dst),
                };
            }
        }
        Ok(after)
    }
}
