//! What a failed guard expected, and what it found.
//!
//! The values come from the rebuilt interpreter frame, so compiled code keeps nothing for the purpose. A guard that
//! was moved resumes at another instruction, and then only the live variables are known.

use classfile::{Bci, Condition, Instruction, Kind, Operand, Reg};
use jit::host::Site;
use report::{DeoptReason, Evidence};

use super::explain;
use super::frames::java_frame;
use super::profile::{op_at, profile_at};
use crate::class::{Class, Method};
use crate::heap::Obj;
use crate::interpreter::RebuiltFrame;
use crate::thread::stack::JavaFrame;

/// The bet lost at `site`. There must have been no safepoint since `frame` was built.
pub fn gather(site: Site, reason: DeoptReason, frame: Option<&RebuiltFrame>, thrown: Option<&Class>) -> Evidence {
    let JavaFrame { method, bci } = java_frame(site);
    let is_at_site = |frame: &&RebuiltFrame| frame.method == method && frame.pc == site.pc;
    let witness = Witness { site, method, instruction: op_at(site).1, frame: frame.filter(is_at_site) };
    let (expected, actual) = match thrown {
        Some(class) if reason == DeoptReason::Unreached => {
            ("no exception reaches the handler".into(), format!("{class} was thrown"))
        }
        _ => witness.compare(reason),
    };
    let variables = frame.into_iter().flat_map(|frame| {
        let live = frame.method.running_code().liveness().live_before(frame.pc);
        live.map(|(reg, kind)| (variable_name(frame.method, reg), spell(frame.registers[usize::from(reg.0)], kind)))
    });
    let guard = method.bytecode().and_then(|code| method.holder().pool().listing(&code).find(|it| it.0 == bci));
    Evidence {
        guard: guard.map(|(_, text)| text).unwrap_or_default(),
        expected,
        actual,
        profile: explain::profile(site),
        variables: variables.collect(),
        ..Evidence::default()
    }
}

/// The null filter has turned a call back because of this parameter.
pub fn of_null_parameter(method: &'static Method, parameter: u16) -> Evidence {
    let name = variable_name(method, Reg(parameter));
    Evidence {
        guard: "the method's entry".into(),
        expected: format!("{name} is not null"),
        actual: format!("{name} is null"),
        profile: "never null before, so it is passed as its fields".into(),
        ..Evidence::default()
    }
}

/// Registers are matched to variables only for parameters.
fn variable_name(method: &Method, reg: Reg) -> String {
    let (index, parameters) = (usize::from(reg.0), method.parameters());
    let Some(earlier) = parameters.get(..index).filter(|_| index < parameters.len()) else { return reg.to_string() };
    let slot = earlier.iter().map(|ty| 1 + u16::from(matches!(ty.kind(), Kind::Long | Kind::Double))).sum();
    match method.bytecode().and_then(|code| code.local_name(slot, Bci(0))) {
        Some(name) => name.into(),
        None if index == 0 && !method.is_static() => "this".into(),
        None => format!("parameter {}", index + usize::from(method.is_static())),
    }
}

/// Of an object, only its class and length: a log should not give away the program's data.
fn spell(bits: u64, kind: Kind) -> String {
    match (kind, Obj::from_bits(bits).filter(|_| kind == Kind::Ref)) {
        (Kind::Int, _) => (bits as i32).to_string(),
        (Kind::Long, _) => (bits as i64).to_string(),
        (Kind::Float, _) => format!("{:?}", f32::from_bits(bits as u32)),
        (Kind::Double, _) => format!("{:?}", f64::from_bits(bits)),
        (Kind::Ref, None) => "null".into(),
        (Kind::Ref, Some(object)) => match object.class().element() {
            Some(element) => format!("{}[{}]", explain::class_name(element), object.length()),
            None => object.class().to_string(),
        },
    }
}

struct Witness<'a> {
    site: Site,
    method: &'static Method,
    instruction: &'static Instruction,
    /// If it is about to run the instruction.
    frame: Option<&'a RebuiltFrame>,
}

impl Witness<'_> {
    fn bits(&self, reg: Reg) -> Option<u64> {
        self.frame.map(|frame| frame.registers[usize::from(reg.0)])
    }

    fn value(&self, reg: Reg, kind: Kind) -> Option<String> {
        self.bits(reg).map(|bits| spell(bits, kind))
    }

    fn operands(&self) -> Vec<(Reg, Kind)> {
        let mut operands = Vec::new();
        self.instruction.uses(|reg, kind| operands.push((reg, kind)));
        operands
    }

    /// What was expected, and what was found.
    fn compare(&self, reason: DeoptReason) -> (String, String) {
        use DeoptReason as R;
        let fixed = |expected: &str, actual: &str| (expected.into(), actual.into());
        let operands = || {
            let values: Option<Vec<_>> = self.operands().into_iter().map(|(reg, kind)| self.value(reg, kind)).collect();
            values.map_or("it failed ahead of time: see the variables".into(), |values| {
                format!("the operands are {}", values.join(", "))
            })
        };
        match reason {
            R::NullValue | R::NullCheck => {
                let subject = self.null_subject();
                (format!("{subject} is not null"), format!("{subject} is null"))
            }
            R::RangeCheck => {
                ("the index or length is in range".into(), self.element_reached().unwrap_or_else(operands))
            }
            R::ClassCheck => {
                self.classes().unwrap_or_else(|| ("an object has the class seen so far".into(), operands()))
            }
            R::ArrayLayout => ("the array has a layout seen so far".into(), operands()),
            R::ValueClass => fixed("a reference is of the value class that it meets here", "it is not"),
            R::InterfaceCheck => ("the receiver implements the interface".into(), operands()),
            R::ArrayStore => ("the array accepts the element".into(), operands()),
            R::Unreached => self.path_taken().unwrap_or_else(|| ("this throws nothing".into(), operands())),
            R::LoopPredicate => ("a check made once before the loop holds for every iteration".into(), operands()),
            R::DivisionByZero => fixed("the divisor is not 0", "the divisor is 0"),
            R::Unresolved => fixed("this is not reached, since it had never run", "it was reached"),
            R::ValueOwner => fixed("one thread uses the flat values of the class", "a second thread did"),
            R::Forced | R::Stress => fixed("", "it was asked for"),
            R::Assumption | R::Other => fixed("", ""),
        }
    }

    fn null_subject(&self) -> String {
        use Instruction as I;
        let spell = |index| self.method.holder().pool().spell_constant(index);
        let operands = self.operands();
        let null = operands.iter().position(|&(reg, kind)| kind == Kind::Ref && self.bits(reg) == Some(0));
        let parameter =
            null.map(|index| operands[index].0).filter(|reg| usize::from(reg.0) < self.method.parameters().len());
        if let Some(reg) = parameter {
            return variable_name(self.method, reg);
        }
        match (self.instruction, null) {
            (I::Invoke(call), Some(0)) if call.kind.has_receiver() => format!("the receiver of {}", spell(call.method)),
            (I::Invoke(call), Some(index)) => {
                format!("argument {} of {}", index + usize::from(!call.kind.has_receiver()), spell(call.method))
            }
            (I::Invoke(call), None) => format!("the result of {}", spell(call.method)),
            (&I::GetField { field, .. }, Some(_)) => format!("the holder of {}", spell(field)),
            (&I::GetField { field, .. } | &I::GetStatic { field, .. }, None) => format!("the field {}", spell(field)),
            (&I::ArrayLoad { index, .. }, None) => {
                self.value(index, Kind::Int).map_or("the element".into(), |index| format!("element {index}"))
            }
            (I::Branch { .. }, _) => "the tested reference".into(),
            _ => "the operand".into(),
        }
    }

    fn element_reached(&self) -> Option<String> {
        let (Instruction::ArrayLoad { array, index, .. } | Instruction::ArrayStore { array, index, .. }) =
            *self.instruction
        else {
            return None;
        };
        Some(format!("index {} of {}", self.value(index, Kind::Int)?, self.value(array, Kind::Ref)?))
    }

    fn classes(&self) -> Option<(String, String)> {
        use Instruction as I;
        let object = match *self.instruction {
            I::Invoke(ref call) if call.kind.has_receiver() => call.arguments[0].0,
            I::CheckCast { object, .. } | I::InstanceOf { object, .. } => object,
            I::ArrayLoad { array, .. } | I::ArrayStore { array, .. } => array,
            _ => return None,
        };
        let seen: Vec<_> =
            profile_at(self.site).classes.iter().map(|seen| explain::class_name(Class::from_id(seen.0))).collect();
        let actual = self.value(object, Kind::Ref).filter(|_| !seen.is_empty())?;
        Some((format!("the class is {}", seen.join(" or ")), format!("the class is {actual}")))
    }

    fn path_taken(&self) -> Option<(String, String)> {
        let (expected, found) = match *self.instruction {
            Instruction::Branch { kind, condition, left, right, .. } => {
                let right = match right {
                    Operand::Reg(right) => self.value(right, kind),
                    Operand::Immediate(number) => Some(spell(i64::from(number) as u64, kind)),
                };
                let relation = match condition {
                    Condition::Eq => "==",
                    Condition::Ne => "!=",
                    Condition::Lt => "<",
                    Condition::Ge => ">=",
                    Condition::Gt => ">",
                    Condition::Le => "<=",
                };
                let found = self
                    .value(left, kind)
                    .zip(right)
                    .map(|(left, right)| format!("it went the other way, on testing {left} {relation} {right}"));
                ("the branch goes the way it always has", found)
            }
            Instruction::Switch { key, .. } => (
                "the switch takes a case that it has taken before",
                self.value(key, Kind::Int).map(|key| format!("the key is {key}")),
            ),
            _ => return None,
        };
        Some((expected.into(), found.unwrap_or("it went another way".into())))
    }
}
