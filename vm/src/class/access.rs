//! Access control (JVMS 5.4.4), nests and sealed classes. The boot loader's classes are trusted.

use classfile::{AccessFlags, ClassFile};

use super::Class;
use super::module::describe_origins;
use crate::thread::Thread;
use crate::{Result, Thrown};

pub const ILLEGAL_ACCESS: &str = "java/lang/IllegalAccessError";

pub fn check_class(thread: &Thread, accessor: &Class, target: &'static Class) -> Result<()> {
    let target = target.innermost();
    if accessor.loader.is_boot() || target.is_primitive() || target.is_in_package_of(accessor) {
        return Ok(());
    }
    let (from, to) = (accessor.module(), target.module());
    let cause = if !target.flags.contains(AccessFlags::PUBLIC) {
        let origins = describe_origins(target, accessor);
        return Err(
            thread.throw(ILLEGAL_ACCESS, format!("failed to access class {target} from class {accessor} ({origins})"))
        );
    } else if target.loader.is_boot() && target.package_name() == "flatjvm" {
        // The built-in API is in no module that another could require.
        return Ok(());
    } else if !from.can_read(to) {
        format!("{from} does not read {to}")
    } else if target.package.is_some_and(|package| !package.is_exported_to(from)) {
        format!("{to} does not export {} to {from}", target.package_name().replace('/', "."))
    } else {
        return Ok(());
    };
    let message = format!("class {accessor} (in {from}) cannot access class {target} (in {to}) because {cause}");
    Err(thread.throw(ILLEGAL_ACCESS, message))
}

/// Checks a member of `holder` that `accessor` reached through the class `named`.
pub fn check_member(
    thread: &Thread,
    accessor: &'static Class,
    named: &'static Class,
    (holder, flags): (&'static Class, AccessFlags),
    describe: impl FnOnce() -> String,
) -> Result<()> {
    let is_allowed = if flags.contains(AccessFlags::PUBLIC) || accessor.loader.is_boot() || accessor == holder {
        true
    } else if flags.contains(AccessFlags::PRIVATE) {
        accessor.nest_host(thread)? == holder.nest_host(thread)?
    } else {
        let is_related =
            flags.contains(AccessFlags::STATIC) || accessor.is_subtype_of(named) || named.is_subtype_of(accessor);
        holder.is_in_package_of(accessor)
            || flags.contains(AccessFlags::PROTECTED) && accessor.is_subtype_of(holder) && is_related
    };
    if is_allowed {
        return Ok(());
    }
    let level = match flags {
        _ if flags.contains(AccessFlags::PRIVATE) => "private ",
        _ if flags.contains(AccessFlags::PROTECTED) => "protected ",
        _ => "",
    };
    let origins = describe_origins(accessor, holder);
    Err(thread.throw(ILLEGAL_ACCESS, format!("class {accessor} tried to access {level}{} ({origins})", describe())))
}

pub fn throw_incompatible(thread: &Thread, message: String) -> Thrown {
    thread.throw("java/lang/IncompatibleClassChangeError", message)
}

/// Checks that `class` may have the direct supertypes that it names.
pub(super) fn check_supertypes(thread: &Thread, class: &Class) -> Result<()> {
    if class.loader.is_boot() {
        return Ok(());
    }
    let refuse = |message| Err(throw_incompatible(thread, message));
    match class.superclass {
        Some(it) if it.is_interface() => return refuse(format!("class {class} has interface {it} as super class")),
        Some(it) if it.flags.contains(AccessFlags::FINAL) => {
            return refuse(format!("class {class} cannot inherit from final class {it}"));
        }
        _ => {}
    }
    if let Some(it) = class.interfaces.iter().find(|it| !it.is_interface()) {
        let origins = describe_origins(class, it);
        return refuse(format!("class {class} can not implement {it}, because it is not an interface ({origins})"));
    }
    for &supertype in class.superclass.iter().chain(&class.interfaces) {
        if !permits(supertype, class) {
            let relation =
                if supertype.is_interface() { "implement sealed interface" } else { "inherit from sealed class" };
            return refuse(format!("class {class} cannot {relation} {supertype}"));
        }
        check_class(thread, class, supertype)?;
    }
    Ok(())
}

fn permits(supertype: &Class, class: &Class) -> bool {
    let Some(mut permitted) = supertype.pool().permitted_subclasses() else { return true };
    supertype.module() == class.module()
        && (class.flags.contains(AccessFlags::PUBLIC) || class.is_in_package_of(supertype))
        && permitted.any(|index| supertype.pool().class_name(index) == class.name)
}

impl Class {
    /// A class whose claim to a nest does not hold is its own host.
    pub fn nest_host(&'static self, thread: &Thread) -> Result<&'static Class> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let claimed = match self.file().and_then(ClassFile::nest_host).map(|index| self.resolve_class(thread, index)) {
            Some(Ok(host)) => Some(host),
            Some(Err(thrown)) => thread.catch(thrown, "java/lang/LinkageError").map(|_| None)?,
            None => None,
        };
        let lists_this = |file: &ClassFile| file.nest_members().any(|index| file.class_name(index) == self.name);
        let host = claimed.filter(|host| host.is_in_package_of(self) && host.file().is_some_and(lists_this));
        Ok(self.nest_host.get_or_init(|| host.unwrap_or(self)))
    }
}
