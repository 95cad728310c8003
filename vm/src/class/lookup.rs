//! Finding members by name (JVMS 5.4.3.2 to 5.4.3.4), with no access checks.

use classfile::AccessFlags;
use smallvec::SmallVec;

use super::{Body, Class, Field, Method, Signature};

pub struct Conflict;

/// The superinterface methods with this signature that no other one overrides.
fn maximally_specific(class: &Class, signature: Signature) -> impl Iterator<Item = &'static Method> {
    let candidates: SmallVec<&Method, 8> = (class.supertypes.iter())
        .filter(|supertype| supertype.is_interface())
        .filter_map(|interface| interface.declared_method(signature))
        .filter(|method| !method.is_static() && !method.is_private())
        .collect();
    let overrides = |other: &Method, method: &Method| other != method && other.holder().is_subtype_of(method.holder());
    candidates.clone().into_iter().filter(move |method| !candidates.iter().any(|other| overrides(other, method)))
}

/// The one default method that `class` inherits for this signature.
pub fn default_method(class: &Class, signature: Signature) -> Result<Option<&'static Method>, Conflict> {
    let mut defaults = maximally_specific(class, signature).filter(|method| method.body != Body::Abstract);
    match (defaults.next(), defaults.next()) {
        (only, None) => Ok(only),
        _ => Err(Conflict),
    }
}

impl Class {
    pub fn find_method(&'static self, name: &str, descriptor: &str) -> Option<&'static Method> {
        let signature = Signature::find(name, descriptor)?;
        let is_inherited = |method: &&Method| {
            let is_public_instance = method.flags.contains(AccessFlags::PUBLIC) && !method.is_static();
            !name.starts_with('<') && (!self.is_interface() || is_public_instance)
        };
        (self.declared_method(signature))
            .or_else(|| self.ancestry().skip(1).find_map(|class| class.declared_method(signature)).filter(is_inherited))
            .or_else(|| default_method(self, signature).ok().flatten())
            .or_else(|| maximally_specific(self, signature).next())
    }

    pub fn find_field(&'static self, name: &str, descriptor: &str) -> Option<&'static Field> {
        let matches = |field: &&Field| field.name == name && field.descriptor == descriptor && field.member.is_some();
        let declared = |class: &'static Class| class.fields.iter().find(matches);
        self.ancestry().find_map(|class| {
            let interfaces = class.interfaces.iter().flat_map(|it| std::iter::once(it).chain(&it.supertypes));
            declared(class).or_else(|| interfaces.filter(|it| it.is_interface()).find_map(|&it| declared(it)))
        })
    }
}
