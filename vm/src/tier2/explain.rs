//! The compiler's decisions and the interpreter's profiles, in the log's terms.

use classfile::{BasicType, Instruction, Kind};
use hashbrown::HashMap;
use jit::host::Site;
use jit::metadata::{Cause, Compiled, InlineDecision, Origin};
use jit::remains::RemnantKind;
use report::{Decisions, Inlining, KeptAllocation, KeptDispatch, KeptGuard, Place};

use super::describe::bytecode_length;
use super::frames::java_frame;
use super::log::name_of;
use super::profile::{op_at, profile_at};
use crate::class::{Class, Method};

/// Finds lines within one compilation.
pub struct Places<'a> {
    inlining: &'a [InlineDecision],
    lines: HashMap<Site, Option<u32>>,
}

impl<'a> Places<'a> {
    pub fn new(inlining: &'a [InlineDecision]) -> Self {
        Self { inlining, lines: HashMap::new() }
    }

    pub fn of(&mut self, origin: Origin) -> Place {
        let line = *self.lines.entry(origin.site).or_insert_with(|| line_of(origin.site));
        Place { frame: origin.checked(self.inlining).inlined, line }
    }
}

/// As source code spells it, which matters for arrays.
pub fn class_name(class: &Class) -> String {
    class.element().map_or_else(|| class.to_string(), |element| class_name(element) + "[]")
}

pub fn line_of(site: Site) -> Option<u32> {
    let frame = java_frame(site);
    frame.method.line_at(frame.bci).map(u32::from)
}

pub fn decisions(compiled: &Compiled) -> Decisions {
    let mut places = Places::new(&compiled.inlining);
    let inlining = compiled.inlining.iter().map(|decision| {
        let callee = Method::from_id(decision.callee);
        Inlining {
            at: places.of(Origin { site: decision.site, inlined: decision.caller }),
            bci: java_frame(decision.site).bci.0.into(),
            method: name_of(callee),
            descriptor: callee.descriptor.into(),
            bytes: bytecode_length(callee),
            inlined: decision.verdict.inlines(),
            reason: decision.verdict.describe().into(),
        }
    });
    let mut decisions = Decisions {
        optimizations: compiled.optimizations.clone(),
        code_bytes: compiled.instruction_bytes,
        passes: compiled.pass_times.iter().map(|&(pass, time)| (pass.into(), time.as_micros() as u32)).collect(),
        inlining: inlining.collect(),
        ..Decisions::default()
    };
    for remnant in &compiled.remains {
        let (at, site, in_loop) = (places.of(remnant.origin), remnant.origin.site, remnant.in_loop);
        match remnant.kind {
            RemnantKind::Guard(reason) => decisions.guards.push(KeptGuard { at, reason, in_loop }),
            RemnantKind::Allocation(class, reason) => {
                let class = Class::from_id(class);
                let (class, is_value) = (class_name(class), class.value.is_some());
                decisions.allocations.push(KeptAllocation { at, class, is_value, in_loop, reason: reason.into() });
            }
            RemnantKind::Dispatch => {
                let profile = profile_at(site);
                decisions.dispatches.push(KeptDispatch {
                    at,
                    method: op_at(site).0.call_site().map(|call| name_of(call.method)).unwrap_or_default(),
                    in_loop,
                    receivers: profile
                        .classes
                        .iter()
                        .map(|&(id, count)| (Class::from_id(id).to_string(), count))
                        .collect(),
                    other_receivers: profile.other_classes,
                });
            }
        }
    }
    decisions
}

/// What the instruction that ends at a stop is for, unless it only calls the runtime.
pub fn stop(cause: Cause, site: Site) -> Option<String> {
    match cause {
        Cause::Guard(bet) => Some(format!("deoptimize: {}", bet.reason)),
        Cause::Exception => Some("deoptimize: exception".into()),
        Cause::Call { .. } => {
            let call = op_at(site).0.call_site()?;
            Some(format!("for the call of {}", name_of(call.method)))
        }
    }
}

/// What the interpreter has seen at an instruction. Empty if it records nothing there.
pub fn profile(site: Site) -> String {
    use Instruction as I;
    let ((op, instruction), profile) = (op_at(site), profile_at(site));
    let is_call = matches!(instruction, I::Invoke(_));
    let mut facts = Vec::new();
    match *instruction {
        I::Branch { target, .. } => {
            let (taken, not_taken) = op.branch_counts();
            facts
                .push(format!("{}taken {taken}, not taken {not_taken}", if target <= site.pc { "loop: " } else { "" }));
        }
        I::Jump { target } if target <= site.pc => facts.push(format!("loop: {} iterations", op.branch_counts().0)),
        I::Switch { .. } => facts.push(format!("cases {:?}", op.switch_counts())),
        I::Invoke(_) => facts.push(format!("{} calls", op.call_count())),
        _ => {}
    }
    let classes = profile.classes.iter().map(|&(id, count)| match Class::from_id(id) {
        class if is_call => format!("{class} ({count})"),
        class => class_name(class),
    });
    let classes: Vec<_> = classes.chain((profile.other_classes > 0).then(|| "others".into())).collect();
    facts.extend((!classes.is_empty()).then(|| format!("on {}", classes.join(", "))));
    let notes_nulls = match instruction {
        I::GetField { ty, .. } | I::GetStatic { ty, .. } => *ty == BasicType::Ref && op.is_resolved(),
        I::ArrayLoad { .. } | I::CheckCast { .. } | I::InstanceOf { .. } => !classes.is_empty() || profile.null_seen,
        I::Invoke(call) => call.result.is_some_and(|(_, kind)| kind == Kind::Ref) && op.call_count() > 0,
        _ => false,
    };
    facts.extend(notes_nulls.then(|| if profile.null_seen { "null seen" } else { "never null" }.into()));
    facts.extend(profile.has_thrown.then(|| "has thrown".into()));
    facts.join("; ")
}
