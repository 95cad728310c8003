//! What the interpreter, the compiler and the collector rely on in the decoded form of verified code.

use flatjvm_classfile::{AccessFlags, ClassFile, Decoded, Instruction, Kind, Liveness, Member, Pc, Reg, descriptor};
use std::collections::HashMap;

/// Checks each edge on its own: whatever is live after it was live before it, or was just written with that kind.
pub fn check_decoded(class: &ClassFile, method: &Member, decoded: &Decoded) {
    let place = || format!("{}.{}\n{decoded}", class.name(), class.utf8(method.name));
    let liveness = Liveness::of(decoded);
    let is_catch = |pc: Pc| matches!(decoded.instructions[pc.0 as usize], Instruction::Catch { .. });
    assert_eq!(decoded.instructions.len(), decoded.bcis.len());

    let receiver = (!method.flags.contains(AccessFlags::STATIC)).then_some(Kind::Ref);
    let parameters: Vec<_> =
        receiver.into_iter().chain(descriptor::parameter_kinds(class.utf8(method.descriptor))).collect();
    assert!(parameters.len() <= decoded.register_count.into() && !is_catch(Pc(0)), "{}", place());
    for (reg, kind) in liveness.live_before(Pc(0)) {
        assert_eq!(parameters.get(usize::from(reg.0)), Some(&kind), "{reg} on entry to {}", place());
    }

    let mut is_reached = vec![false; decoded.instructions.len()];
    is_reached[0] = true;
    for (pc, instruction) in (0..).map(Pc).zip(&decoded.instructions) {
        let before: HashMap<Reg, Kind> = liveness.live_before(pc).collect();
        assert_eq!(before.len(), liveness.live_before(pc).count(), "two kinds at {pc} in {}", place());
        let references = liveness.live_before(pc).filter(|&(_, kind)| kind == Kind::Ref).map(|(reg, _)| reg);
        assert!(references.eq(liveness.references_before(pc)));
        instruction.uses(|reg, kind| assert_eq!(before.get(&reg), Some(&kind)));
        assert!(instruction.def().is_none_or(|(dst, _)| dst.0 < decoded.register_count));

        let mut edges = Vec::from_iter(instruction.falls_through().then_some((Pc(pc.0 + 1), instruction.def())));
        instruction.targets(|target| edges.push((target, None)));
        assert!(edges.iter().all(|&(target, _)| !is_catch(target)), "{pc} runs into a catch in {}", place());
        for handler in decoded.handlers_at(pc).filter(|_| instruction.can_throw()) {
            assert!(is_catch(handler.target) && handler.target > pc, "handler of {pc} in {}", place());
            edges.push((handler.target, None));
        }
        let mut across = HashMap::new();
        for (target, written) in edges {
            is_reached[target.0 as usize] = true;
            for (reg, kind) in liveness.live_before(target) {
                let held = match written {
                    Some((dst, kind)) if dst == reg => Some(kind),
                    _ => before.get(&reg).copied().inspect(|&kind| _ = across.insert(reg, kind)),
                };
                assert_eq!(held, Some(kind), "{reg} from {pc} to {target} in {}", place());
            }
        }
        assert_eq!(across, liveness.live_across(pc).collect(), "across {pc} in {}", place());
    }
    assert!(is_reached.iter().all(|&is_reached| is_reached), "dead code in {}", place());
}
