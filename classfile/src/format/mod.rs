//! The format checks of JVMS 4.8, for class files that are not trusted.

mod attributes;
mod flags;
mod names;
mod pool;
mod values;

use crate::pool::Entry;
use crate::{AccessFlags, ClassFile, Error, ErrorKind, Member, PoolIndex, descriptor};
use attributes::Owner;
use hashbrown::HashSet;

/// The error is a phrase to which the class's name is added.
type Checked<T = ()> = Result<T, String>;

/// Returns from a check unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
use require;

pub(crate) fn check(class: &ClassFile) -> Result<(), Error> {
    if class.flags.contains(AccessFlags::MODULE) {
        let message = format!("{} is not a class because access_flag ACC_MODULE is set", class.name());
        return Err(Error { kind: ErrorKind::NoClassDefFound, message });
    }
    check_class(class).map_err(|reason| Error::format(format!("{reason} in class file {}", class.name())))
}

fn utf8_at(class: &ClassFile, index: PoolIndex) -> Checked<&str> {
    require!(matches!(class.entry(index), Entry::Utf8 { .. }), "Invalid constant pool index {} for text", index.0);
    Ok(class.utf8(index))
}

fn class_at(class: &ClassFile, index: PoolIndex) -> Checked<&str> {
    require!(matches!(class.entry(index), Entry::Class(_)), "Invalid constant pool index {} for a class", index.0);
    Ok(class.class_name(index))
}

fn check_class(class: &ClassFile) -> Checked {
    pool::check(class)?;
    flags::check_class(class.flags, class.major)?;
    require!(!class_at(class, class.this_class)?.starts_with('['), "Bad class name");
    if class.super_class.0 == 0 {
        require!(class.name() == "java/lang/Object", "Invalid superclass index 0");
    } else {
        let name = class_at(class, class.super_class)?;
        require!(!name.starts_with('['), "Bad superclass name");
        require!(
            !class.flags.contains(AccessFlags::INTERFACE) || name == "java/lang/Object",
            "Interfaces must have java.lang.Object as superclass"
        );
    }
    let mut seen = HashSet::with_capacity(class.interfaces().len() + class.fields.len() + class.methods.len());
    for interface in class.interfaces() {
        let name = class_at(class, interface)?;
        require!(!name.starts_with('['), "Bad interface name");
        require!(seen.insert((name, "")), "Duplicate interface name \"{name}\"");
    }
    for field in &class.fields {
        let (name, descriptor) = (utf8_at(class, field.name)?, utf8_at(class, field.descriptor)?);
        names::check_field(name, descriptor)?;
        flags::check_field(field.flags, class)?;
        require!(seen.insert((name, descriptor)), "Duplicate field name \"{name}\" with signature \"{descriptor}\"");
        attributes::check(class, field.attributes, Owner::Field(field))?;
    }
    for method in &class.methods {
        let (name, descriptor) = (utf8_at(class, method.name)?, utf8_at(class, method.descriptor)?);
        check_method(class, method, name, descriptor)?;
        require!(seen.insert((name, descriptor)), "Duplicate method name \"{name}\" with signature \"{descriptor}\"");
    }
    values::check(class)?;
    attributes::check(class, class.attributes, Owner::Class)
}

fn check_method(class: &ClassFile, method: &Member, name: &str, descriptor: &str) -> Checked {
    names::check_method(name, descriptor)?;
    if name == "<clinit>" {
        require!(method.flags.contains(AccessFlags::STATIC), "Method <clinit> is not static");
        require!(class.major < 51 || descriptor == "()V", "Method \"{name}\" has illegal signature \"{descriptor}\"");
    } else {
        flags::check_method(method.flags, name, class)?;
    }
    let slots = descriptor::parameter_slots(descriptor) + usize::from(!method.flags.contains(AccessFlags::STATIC));
    require!(slots <= 255, "Too many arguments in method signature");
    let has_code = class.attribute(&method.attributes, "Code").is_some();
    if method.flags.intersects(AccessFlags::NATIVE | AccessFlags::ABSTRACT) {
        require!(!has_code, "Code attribute in native or abstract methods");
    } else {
        require!(has_code, "Absent Code attribute in method that is not native or abstract");
    }
    attributes::check(class, method.attributes, Owner::Method { parameter_slots: slots })
}
