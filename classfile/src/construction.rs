//! Checks that nothing can see a value, or a null-restricted field, before its constructor has set it.
//!
//! Stock javac calls `super()` first and sets fields afterwards, so the verifier proves none of this. Here a
//! forward dataflow over each decoded constructor follows which registers hold `this` and which fields are
//! unset. While one is, `this` may only be copied, have fields set or read, and be passed to the next constructor.
//! A superclass's constructor counts as a use unless [`ClassFile::constructors_keep_this`] vouches for it.

use crate::bytecode::{self, Fault, FieldAccess, Op};
use crate::flow::Fact;
use crate::{AccessFlags, ClassFile, Instruction, InvokeKind, Member, PoolIndex, Reg, descriptor};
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

impl Fact for State {
    fn merged(&self, other: &Self) -> Self {
        Self {
            may_be_this: &self.may_be_this | &other.may_be_this,
            must_be_this: &self.must_be_this & &other.must_be_this,
            unset: &self.unset | &other.unset,
            may_have_escaped: self.may_have_escaped || other.may_have_escaped,
        }
    }

    fn thrown(&self, after: &Self) -> Self {
        Self { may_have_escaped: after.may_have_escaped, ..self.clone() }
    }

    fn size(&self) -> usize {
        self.may_be_this.len() + self.must_be_this.len() + self.unset.len()
    }
}

enum Flaw {
    /// What the constructor does.
    Own(String),
    /// A whole clause about a superclass.
    Inherited(String),
}

impl From<Fault> for Flaw {
    fn from(fault: Fault) -> Self {
        Self::Own(format!("cannot be checked ({fault})"))
    }
}

struct Analysis<'a> {
    class: &'a ClassFile,
    watched: &'a [Member],
    goal: Goal,
    /// How the superclasses' constructors let `this` escape, if they do.
    superclass_leak: Option<String>,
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
        let superclass_leak = value_superclasses.iter().filter(|_| !fields.is_empty()).find_map(|superclass| {
            let cause = superclass.constructors_keep_this().err()?;
            Some(format!("in its superclass {}, {cause}", superclass.name().replace('/', ".")))
        });
        let analysis = Analysis { superclass_leak, ..Analysis::new(self, &fields, Goal::Value) };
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
        analysis.check_constructors()
    }

    /// Why this instance field could be seen to hold null, if it could.
    pub fn check_null_restricted(&self, field: &Member) -> Result<(), String> {
        Analysis::new(self, std::slice::from_ref(field), Goal::NullRestricted).check_constructors()
    }

    /// Why a subclass's fields could be seen before this class's constructor returns, if they could.
    pub fn constructors_keep_this(&self) -> Result<(), String> {
        Analysis::new(self, &[], Goal::Confined).check_constructors()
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

impl<'a> Analysis<'a> {
    fn new(class: &'a ClassFile, watched: &'a [Member], goal: Goal) -> Self {
        Self { class, watched, goal, superclass_leak: None }
    }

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
            let (this, unset) = (BTreeSet::from([Reg(0)]), (0..self.watched.len()).collect());
            let entry = State { may_be_this: this.clone(), must_be_this: this, unset, may_have_escaped: false };
            let states = decoded.flow_forward(entry, |instruction, before| self.apply(instruction, before));
            states.map(drop).map_err(|flaw| match flaw {
                Flaw::Own(fault) => format!("its constructor {} {fault}", self.class.source_signature(constructor)),
                Flaw::Inherited(cause) => cause,
            })
        })
    }

    fn apply(&self, instruction: &Instruction, before: &State) -> Result<State, Flaw> {
        let mut after = before.clone();
        let harmless = self.apply_permitted_use(instruction, before, &mut after)?;
        let may_be_this = |reg: Reg| before.may_be_this.contains(&reg);
        let mut uses_of_this = 0;
        instruction.uses(|reg, _| uses_of_this += usize::from(may_be_this(reg)));
        if uses_of_this > usize::from(harmless.is_some_and(may_be_this)) {
            if let Some(&field) = before.unset.first() {
                return Err(Flaw::Own(format!("lets `this` escape before setting the field {}", self.name_of(field))));
            } else if self.goal == Goal::Confined {
                return Err(Flaw::Own("lets `this` escape".to_owned()));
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

    /// Gives the operand in which `this` is harmless, if there is one.
    fn apply_permitted_use(
        &self,
        instruction: &Instruction,
        before: &State,
        after: &mut State,
    ) -> Result<Option<Reg>, Flaw> {
        match *instruction {
            Instruction::Move { src, .. } => Ok(Some(src)),
            Instruction::GetField { object, field, .. } => match self.watched_field(field) {
                Some(field) if before.unset.contains(&field) && before.may_be_this.contains(&object) => {
                    Err(Flaw::Own(format!("reads the field {} before setting it", self.name_of(field))))
                }
                _ => Ok(Some(object)),
            },
            Instruction::PutField { object, field, .. } => {
                if let Some(field) = self.watched_field(field) {
                    let is_this = before.must_be_this.contains(&object);
                    if self.goal == Goal::Value && (!is_this || before.may_have_escaped) {
                        return Err(Flaw::Own(format!("writes the field {} of a finished value", self.name_of(field))));
                    } else if is_this {
                        after.unset.remove(&field);
                    }
                }
                Ok(Some(object))
            }
            Instruction::Invoke(ref call)
                if call.kind == InvokeKind::Special && self.class.member_ref(call.method).name == "<init>" =>
            {
                let Some(&(receiver, _)) = call.arguments.first() else { return Ok(None) };
                if self.is_own(call.method) && before.must_be_this.contains(&receiver) {
                    // That constructor is checked in its turn.
                    after.unset.clear();
                    after.may_have_escaped = true;
                } else if let Some(leak) = &self.superclass_leak
                    && before.may_be_this.contains(&receiver)
                {
                    if !before.unset.is_empty() {
                        return Err(Flaw::Inherited(leak.clone()));
                    }
                    after.may_have_escaped = true;
                }
                Ok(Some(receiver))
            }
            Instruction::Return { .. } => match before.unset.first() {
                Some(&field) if self.goal == Goal::NullRestricted => {
                    Err(Flaw::Own(format!("returns without setting the field {}", self.name_of(field))))
                }
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }
}
