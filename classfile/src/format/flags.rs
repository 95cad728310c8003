//! Which access flags may go together. Old class files get the latitude that old compilers needed.

use super::{Checked, require};
use crate::{AccessFlags as F, ClassFile};

fn has_one_visibility(flags: F) -> bool {
    (flags & (F::PUBLIC | F::PROTECTED | F::PRIVATE)).bits().count_ones() <= 1
}

pub(super) fn check_class(flags: F, major: u16) -> Checked {
    let is_legal = !flags.contains(F::ABSTRACT | F::FINAL)
        && match flags.contains(F::INTERFACE) {
            true => flags.contains(F::ABSTRACT) && (major < 49 || !flags.intersects(F::SUPER | F::ENUM)),
            false => major < 49 || !flags.contains(F::ANNOTATION),
        };
    require!(is_legal, "Illegal class modifiers 0x{:X}", flags.bits());
    Ok(())
}

pub(super) fn check_field(flags: F, class: &ClassFile) -> Checked {
    let is_legal = has_one_visibility(flags)
        && !flags.contains(F::FINAL | F::VOLATILE)
        && (!class.flags.contains(F::INTERFACE)
            || (flags.contains(F::PUBLIC | F::STATIC | F::FINAL)
                && !flags.contains(F::TRANSIENT)
                && (class.major < 49 || !flags.contains(F::ENUM))));
    require!(is_legal, "Illegal field modifiers 0x{:X}", flags.bits());
    Ok(())
}

pub(super) fn check_method(flags: F, name: &str, class: &ClassFile) -> Checked {
    let since = |major: u16, flags: F| if class.major >= major { flags } else { F::empty() };
    let mut forbidden = F::empty();
    let mut is_legal = has_one_visibility(flags);
    if flags.contains(F::ABSTRACT) {
        forbidden |= F::FINAL | F::NATIVE | F::PRIVATE | F::STATIC | since(49, F::SYNCHRONIZED | F::STRICT);
        forbidden -= since(61, F::STRICT);
    }
    if class.flags.contains(F::INTERFACE) {
        require!(name != "<init>", "Interface cannot have a method named <init>");
        forbidden |= F::FINAL | F::NATIVE | since(49, F::SYNCHRONIZED);
        is_legal &= match class.major {
            52.. => flags.intersects(F::PUBLIC | F::PRIVATE),
            _ => flags.contains(F::PUBLIC | F::ABSTRACT),
        };
    } else if name == "<init>" {
        forbidden |= F::STATIC | F::FINAL | F::SYNCHRONIZED | F::NATIVE | F::ABSTRACT | since(49, F::BRIDGE);
    }
    require!(is_legal && !flags.intersects(forbidden), "Method {name} has illegal modifiers 0x{:X}", flags.bits());
    Ok(())
}
