//! Helpful `NullPointerException` messages (JEP 358), in HotSpot's words.
//!
//! A sweep over the bytecode records which instruction pushed each stack slot. The null operand's source is then
//! printed as an expression, recursively.

use crate::bytecode::{self, FieldAccess, Op};
use crate::outline::Budget;
use crate::{AccessFlags, BasicType, Bci, ClassFile, Code, InvokeKind, Kind, Member, PoolIndex, descriptor};

/// How many links of a chain such as `a.b.c` are shown.
const MOST_LINKS: u32 = 5;
/// Bounds an expression, whose array indices may nest without limit.
const MOST_TERMS: u32 = 100;

#[derive(Clone, Default)]
struct State {
    /// For each stack slot, the instruction that pushed it, unless paths disagree.
    sources: Vec<Option<u16>>,
    /// Which of the first 64 locals no longer hold their arguments.
    written: u64,
}

struct Explainer<'a> {
    class: &'a ClassFile,
    method: &'a Member,
    code: Code<'a>,
    /// Before each instruction.
    states: Vec<Option<State>>,
    terms_left: u32,
}

impl ClassFile {
    /// `None` if the instruction cannot meet a null, as when the program made the exception itself.
    pub fn null_pointer_message(&self, method: &Member, bci: Bci) -> Option<String> {
        let (code, bci) = (self.code(method)?, usize::from(bci.0));
        let (op, _) = bytecode::read(code.bytecode, bci).ok()?;
        let action = self.failed_action(op)?;
        let states = vec![None; code.bytecode.len()];
        let mut explainer = Explainer { class: self, method, code, states, terms_left: MOST_TERMS };
        Some(match explainer.cause(op, bci) {
            Some(cause) => format!("Cannot {action} because {cause} is null"),
            None => format!("Cannot {action}"),
        })
    }

    fn failed_action(&self, op: Op) -> Option<String> {
        let element = |ty| match ty {
            BasicType::Byte => "byte/boolean".to_owned(),
            BasicType::Ref => "object".to_owned(),
            _ => format!("{ty:?}").to_lowercase(),
        };
        Some(match op {
            Op::ArrayLoad(ty) => format!("load from {} array", element(ty)),
            Op::ArrayStore(ty) => format!("store to {} array", element(ty)),
            Op::ArrayLength => "read the array length".to_owned(),
            Op::Throw => "throw exception".to_owned(),
            Op::MonitorEnter => "enter synchronized block".to_owned(),
            Op::MonitorExit => "exit synchronized block".to_owned(),
            Op::Field(FieldAccess::GetField, field) => format!("read field \"{}\"", self.member_ref(field).name),
            Op::Field(FieldAccess::PutField, field) => format!("assign field \"{}\"", self.member_ref(field).name),
            Op::Invoke { kind, index, .. } if kind.has_receiver() && self.member_ref(index).name != "<init>" => {
                format!("invoke \"{}\"", self.method_text(index))
            }
            _ => return None,
        })
    }

    fn member_text(&self, index: PoolIndex) -> String {
        let member = self.member_ref(index);
        match self.class_name(member.class) {
            "java/lang/Object" => format!("Object.{}", member.name),
            "java/lang/String" => format!("String.{}", member.name),
            owner => format!("{}.{}", owner.replace('/', "."), member.name),
        }
    }

    fn method_text(&self, index: PoolIndex) -> String {
        let parameters = descriptor::external_parameters(self.member_ref(index).descriptor);
        let shortened = parameters.iter().map(|name| {
            let short = name.strip_prefix("java.lang.");
            short.filter(|short| short.starts_with("Object") || short.starts_with("String")).unwrap_or(name)
        });
        format!("{}({})", self.member_text(index), shortened.collect::<Vec<_>>().join(", "))
    }

    /// How many stack slots an operation pops and pushes. Shuffles and casts, which keep their sources, have none.
    fn stack_effect(&self, op: Op) -> (usize, usize) {
        let slots = |descriptor| descriptor::basic_type(descriptor).map_or(0, |ty| ty.kind().slots());
        match op {
            Op::Nop | Op::Increment(..) | Op::Goto(_) | Op::Ret(_) | Op::Return(_) => (0, 0),
            Op::Dup { .. } | Op::Swap | Op::CheckCast(_) => (0, 0),
            Op::Constant(kind, _) | Op::Load(kind, _) => (0, kind.slots()),
            Op::LoadConstant { slots, .. } => (0, slots),
            Op::Jsr(_) | Op::New(_) => (0, 1),
            Op::Store(kind, _) => (kind.slots(), 0),
            Op::ArrayLoad(ty) => (2, ty.kind().slots()),
            Op::ArrayStore(ty) => (2 + ty.kind().slots(), 0),
            Op::Pop { slots } => (slots, 0),
            Op::Binary(op, kind) => (kind.slots() + op.right_kind(kind).slots(), op.result_kind(kind).slots()),
            Op::Negate(kind) => (kind.slots(), kind.slots()),
            Op::Convert(from, to) => (from.slots(), to.kind().slots()),
            Op::If { against_zero, .. } => (2 - usize::from(against_zero), 0),
            Op::Switch(_) | Op::Throw | Op::MonitorEnter | Op::MonitorExit => (1, 0),
            Op::NewPrimitiveArray(_) | Op::NewReferenceArray(_) | Op::ArrayLength | Op::InstanceOf(_) => (1, 1),
            Op::NewMultiArray(_, dimensions) => (dimensions.into(), 1),
            Op::Field(access, field) => match (access, slots(self.member_ref(field).descriptor)) {
                (FieldAccess::GetStatic, size) => (0, size),
                (FieldAccess::PutStatic, size) => (size, 0),
                (FieldAccess::GetField, size) => (1, size),
                (FieldAccess::PutField, size) => (1 + size, 0),
            },
            Op::Invoke { kind, index, .. } => {
                let signature = self.member_ref(index).descriptor;
                let arguments = usize::from(kind.has_receiver()) + descriptor::parameter_slots(signature);
                (arguments, slots(descriptor::result(signature)))
            }
        }
    }
}

impl Explainer<'_> {
    fn cause(&mut self, op: Op, bci: usize) -> Option<String> {
        self.sweep_to(bci)?;
        // The null is always the deepest operand.
        let above = self.class.stack_effect(op).0 - 1;
        let text = self.expression(bci, above, MOST_LINKS)?;
        let is_call = matches!(self.source(bci, above)?.1, Op::Invoke { .. });
        Some(format!("{}\"{text}\"", if is_call { "the return value of " } else { "" }))
    }

    fn sweep_to(&mut self, goal: usize) -> Option<()> {
        let mut budget = Budget::new();
        self.states[0] = Some(State::default());
        for range in self.code.try_ranges() {
            *self.states.get_mut(range.target)? = Some(State { sources: vec![None], written: 0 });
        }
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (bci, op, next) in bytecode::operations(self.code.bytecode) {
                budget.spend(16).ok()?;
                let Some(mut state) = self.states[bci].clone() else { continue };
                if bci == goal {
                    return Some(());
                }
                if let Op::Jsr(_) = op {
                    has_grown |= self.merge(next, &state)?;
                }
                self.apply(op, bci, &mut state)?;
                let mut successors = Vec::from_iter(op.falls_through().then_some(next));
                op.targets(|target| successors.push(target));
                for successor in successors {
                    budget.spend(4 * state.sources.len()).ok()?;
                    has_grown |= self.merge(successor, &state)?;
                }
            }
        }
        None
    }

    /// Says whether this is the first state to reach `bci`.
    fn merge(&mut self, bci: usize, state: &State) -> Option<bool> {
        let (known, mut state) = (self.states.get_mut(bci)?, state.clone());
        for (source, old) in state.sources.iter_mut().zip(known.iter().flat_map(|known| &known.sources)) {
            *source = source.filter(|_| source == old);
        }
        Some(known.replace(state).is_none())
    }

    fn apply(&self, op: Op, bci: usize, state: &mut State) -> Option<()> {
        let (sources, (pops, pushes)) = (&mut state.sources, self.class.stack_effect(op));
        sources.truncate(sources.len().checked_sub(pops)?);
        sources.resize(sources.len() + pushes, Some(bci as u16));
        match op {
            Op::Dup { slots, under } => {
                let destination = sources.len().checked_sub(slots + under)?;
                sources.extend_from_within(destination + under..);
                sources[destination..].rotate_right(slots);
            }
            Op::Swap => sources.last_chunk_mut::<2>()?.reverse(),
            _ => op.stored_slots().filter(|&slot| slot < 64).for_each(|slot| state.written |= 1 << slot),
        }
        Some(())
    }

    /// What pushed the slot that has `above` slots on top of it before `bci`.
    fn source(&self, bci: usize, above: usize) -> Option<(usize, Op<'_>)> {
        let source = usize::from((*self.states[bci].as_ref()?.sources.iter().rev().nth(above)?)?);
        Some((source, bytecode::read(self.code.bytecode, source).ok()?.0))
    }

    fn expression(&mut self, bci: usize, above: usize, links: u32) -> Option<String> {
        self.terms_left = self.terms_left.checked_sub(1)?;
        let fewer_links = links.checked_sub(1)?;
        let (source, op) = self.source(bci, above)?;
        Some(match op {
            Op::Load(Kind::Int | Kind::Ref, slot) => self.local_text(slot, source, self.states[bci].as_ref()?),
            Op::Constant(Kind::Ref, _) => "null".to_owned(),
            Op::Constant(Kind::Int, bits) => (bits as i32).to_string(),
            Op::ArrayLoad(BasicType::Int | BasicType::Ref) => {
                let array = self.expression(source, 1, fewer_links).unwrap_or_else(|| "<array>".to_owned());
                let index = self.expression(source, 0, links).unwrap_or_else(|| "...".to_owned());
                format!("{array}[{index}]")
            }
            Op::Field(FieldAccess::GetStatic, field) => self.class.member_text(field),
            Op::Field(FieldAccess::GetField, field) => {
                let object = self.expression(source, 0, fewer_links).map(|object| object + ".");
                object.unwrap_or_default() + self.class.member_ref(field).name
            }
            Op::Invoke { kind, index, .. } if kind != InvokeKind::Dynamic => self.class.method_text(index),
            _ => return None,
        })
    }

    fn local_text(&self, slot: u16, bci: usize, state: &State) -> String {
        if let Some(name) = self.code.local_name(slot, Bci(bci as u16)) {
            return name.to_owned();
        }
        if slot < 64 && state.written & (1 << slot) == 0 {
            let mut end = usize::from(!self.method.flags.contains(AccessFlags::STATIC));
            if usize::from(slot) < end {
                return "this".to_owned();
            }
            for (number, kind) in (1..).zip(descriptor::parameter_kinds(self.class.utf8(self.method.descriptor))) {
                end += kind.slots();
                if usize::from(slot) < end {
                    return format!("<parameter{number}>");
                }
            }
        }
        format!("<local{slot}>")
    }
}
