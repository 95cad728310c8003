//! Overriding and method selection (JVMS 5.4.5 and 5.4.6), worked out once into tables.
//!
//! The virtual table holds only methods that classes declare. A call that resolves to an interface's
//! method goes through that interface's table, even from `invokevirtual`.

use classfile::AccessFlags;
use jit::abi::ClassId;

use super::{Body, Class, Method, access, constraints, lookup, record};
use crate::thread::Thread;
use crate::{Result, Thrown};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    /// Nothing can override the method.
    Direct,
    Virtual {
        slot: u32,
    },
    Interface {
        interface: ClassId,
        slot: u32,
    },
}

impl Method {
    fn can_override(&self) -> bool {
        !self.flags.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) && !self.name.starts_with('<')
    }

    fn is_package_private(&self) -> bool {
        !self.flags.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED | AccessFlags::PRIVATE)
    }

    /// The method that runs for a receiver of class `receiver`, which must be a subtype of a holder that
    /// is a class. `None` if it does not implement a holder that is an interface.
    #[inline]
    pub fn select(&'static self, receiver: ClassId) -> Option<&'static Method> {
        match self.dispatch {
            Dispatch::Direct => Some(self),
            Dispatch::Virtual { slot } => Some(record::virtual_method(receiver, slot)),
            Dispatch::Interface { interface, slot } => record::interface_method(receiver, interface, slot),
        }
    }
}

pub(super) fn number_interface_methods(interface: ClassId, methods: &mut [Method]) {
    for (slot, method) in (0..).zip(methods.iter_mut().filter(|method| method.can_override())) {
        method.dispatch = Dispatch::Interface { interface, slot };
    }
}

/// Gives each method its slot. Returns every slot that a method fills, with the method's index.
pub(super) fn assign_slots(thread: &Thread, class: &Class, methods: &mut [Method]) -> Result<Vec<(usize, usize)>> {
    let inherited = class.superclass.map_or(&[][..], |superclass| &superclass.vtable);
    let mut next_slot = inherited.len();
    let mut filled = Vec::new();
    for (index, method) in methods.iter_mut().enumerate().filter(|(_, method)| method.can_override()) {
        let (first, mut slot) = (filled.len(), None);
        let ancestors = class.superclass.into_iter().flat_map(Class::ancestry);
        for other in ancestors.filter_map(|ancestor| ancestor.declared_method(method.signature)) {
            if !other.can_override() || other.is_package_private() && !other.holder().is_in_package_of(class) {
                continue;
            }
            let Dispatch::Virtual { slot: overridden } = other.dispatch else {
                return Err(throw_overrides_final(thread, class, other));
            };
            constraints::require_same_types(thread, method.descriptor, class.loader, other.holder().loader)?;
            // The method in that slot may fill others too, and overriding it overrides those.
            let current = inherited[overridden as usize];
            if current.flags.contains(AccessFlags::FINAL) {
                return Err(throw_overrides_final(thread, class, current));
            }
            for alias in slots_of(current, inherited) {
                if !filled[first..].contains(&(alias, index)) {
                    filled.push((alias, index));
                }
            }
            // A package-private method's slot cannot serve one that other packages can override.
            if !other.is_package_private() || method.is_package_private() {
                slot = slot.or(Some(overridden));
            }
        }
        if (class.flags | method.flags).contains(AccessFlags::FINAL) {
            continue;
        }
        let slot = slot.unwrap_or_else(|| {
            filled.push((next_slot, index));
            next_slot += 1;
            next_slot as u32 - 1
        });
        method.dispatch = Dispatch::Virtual { slot };
    }
    Ok(filled)
}

/// The slots of `vtable` that hold `method`: its own, and those of the methods that it overrides.
fn slots_of(method: &'static Method, vtable: &[&'static Method]) -> impl Iterator<Item = usize> {
    let declarations = method.holder().ancestry().filter_map(|ancestor| ancestor.declared_method(method.signature));
    declarations.filter_map(move |declared| match declared.dispatch {
        Dispatch::Virtual { slot } if vtable[slot as usize] == method => Some(slot as usize),
        _ => None,
    })
}

fn throw_overrides_final(thread: &Thread, class: &Class, method: &Method) -> Thrown {
    let message =
        format!("class {class} overrides final method {}.{}{}", method.holder(), method.name, method.descriptor);
    access::throw_incompatible(thread, message)
}

pub(super) fn virtual_table(class: &Class, filled: &[(usize, usize)]) -> Box<[&'static Method]> {
    let mut table = class.superclass.map_or_else(Vec::new, |superclass| superclass.vtable.to_vec());
    for &(slot, index) in filled {
        match table.get_mut(slot) {
            Some(entry) => *entry = &class.methods[index],
            None => table.push(&class.methods[index]),
        }
    }
    table.into()
}

/// What `class` runs for each slot of `interface`.
pub(super) fn interface_table(thread: &Thread, class: &Class, interface: &Class) -> Result<Vec<&'static Method>> {
    let select = |declared: &'static Method| {
        let stand_in =
            |body| Method::synthetic(thread, class, (declared.name, declared.descriptor), declared.flags, body);
        let in_class = |class: &Class| class.declared_method(declared.signature).filter(|it| it.can_override());
        let own = in_class(class);
        let in_classes = own.or_else(|| class.superclass?.ancestry().find_map(in_class));
        let selected =
            match in_classes.map_or_else(|| lookup::default_method(class, declared.signature), |it| Ok(Some(it))) {
                Ok(Some(method)) if !method.flags.contains(AccessFlags::PUBLIC) => return stand_in(Body::Inaccessible),
                Ok(Some(method)) => method,
                Ok(None) => return Ok(declared),
                Err(lookup::Conflict) => return stand_in(Body::ConflictingDefaults),
            };
        let loader = if own.is_some() { class.loader } else { selected.holder().loader };
        constraints::require_same_types(thread, declared.descriptor, loader, interface.loader)?;
        Ok(selected)
    };
    interface.methods.iter().filter(|method| method.dispatch != Dispatch::Direct).map(select).collect()
}
