//! What the interpreter has recorded at an instruction.

use classfile::{BasicType, Instruction};
use jit::host::{Profile, Site};

use crate::class::Method;
use crate::interpreter::{Op, PROFILED_RECEIVERS};

pub fn op_at(site: Site) -> (&'static Op, &'static Instruction) {
    let code = Method::from_id(site.method).running_code();
    (code.op(site.pc), code.instruction(site.pc))
}

pub fn profile_at(site: Site) -> Profile {
    let (op, instruction) = op_at(site);
    let mut profile = Profile { null_seen: op.saw_null(), has_thrown: op.has_thrown(), ..Profile::default() };
    match instruction {
        Instruction::Invoke(_) => {
            profile.classes.extend(op.call_site().into_iter().flat_map(|site| site.receivers()));
            profile.classes.sort_by_key(|seen| std::cmp::Reverse(seen.1));
            let counted = profile.classes.iter().fold(0u32, |sum, seen| sum.saturating_add(seen.1));
            // Racing threads lose counts, so a difference means nothing unless the table is full.
            if profile.classes.len() == PROFILED_RECEIVERS {
                profile.other_classes = op.call_count().saturating_sub(counted.saturating_add(counted / 64));
            }
        }
        Instruction::CheckCast { .. }
        | Instruction::InstanceOf { .. }
        | Instruction::ArrayLoad { ty: BasicType::Ref, .. }
        | Instruction::ArrayStore { ty: BasicType::Ref, .. } => {
            profile.classes.extend(op.seen_class().map(|class| (class, 1)));
            profile.other_classes = op.saw_several_classes().into();
            let layouts = Method::from_id(site.method).tier2.existing().map(|tiering| tiering.layouts_at(site.pc));
            let later = layouts.into_iter().flatten().filter(|&class| Some(class) != op.seen_class());
            profile.classes.extend(later.map(|class| (class, 1)));
        }
        _ => {}
    }
    profile
}
