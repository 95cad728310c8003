//! What the interpreter, the compiler and the collector rely on in the decoded form of verified code.

use flatjvm_classfile::{
    AccessFlags, Bci, ClassFile, Decoded, Instruction, Kind, Liveness, Member, Pc, PoolIndex, Reg, Trust, descriptor,
};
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

/// Reads all of a class file that may be damaged, and says whether it verifies. The fuzz target shares this.
pub fn exercise(bytes: &[u8], trust: Trust, verifies: impl FnOnce(&ClassFile) -> bool) -> bool {
    let Ok(class) = ClassFile::parse(bytes.into(), trust) else { return false };
    for index in (0..=class.pool_len() as u16).map(PoolIndex) {
        _ = (class.constant(index), class.utf16(index), class.member_ref(index), class.bootstrap_method(index.0));
    }
    _ = (class.source_file(), class.nest_host(), class.nest_members().count(), class.inner_classes().count());
    _ = (class.enclosing_method(), class.record_components(), class.permitted_subclasses().map(Iterator::count));
    _ = (class.loadable_descriptors().count(), class.misplaced_null_restriction());
    for member in class.fields.iter().chain(&class.methods) {
        _ = (class.signature(&member.attributes), class.annotation_types(&member.attributes).count());
        _ = (class.constant_value(member), class.exceptions(member).count(), class.method_parameters(member));
    }
    class.methods.iter().for_each(|method| _ = class.identity_uses(method));
    _ = (
        class.check_value_class(&[&class]),
        class.check_value_class(&[]),
        class.fields.first().map(|field| class.check_null_restricted(field)),
    );

    let is_verified = trust == Trust::Untrusted && verifies(&class);
    for method in &class.methods {
        let Some(code) = class.code(method) else { continue };
        _ = (class.listing(&code).count(), code.line_range());
        let Ok(decoded) = class.decode(method) else { continue };
        let middle = Bci(code.bytecode.len() as u16 / 2);
        _ = (code.line_at(middle), code.local_name(0, middle), class.null_pointer_message(method, middle));
        if is_verified { check_decoded(&class, method, &decoded) } else { _ = Liveness::of(&decoded) }
    }
    is_verified
}
