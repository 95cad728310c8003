//! Classes, methods and fields in the compiler's terms.

use std::cell::RefCell;
use std::rc::Rc;

use classfile::{AccessFlags, BasicType, descriptor};
use hashbrown::HashMap;
use jit::abi::{ClassFlags, ClassId, HEADER_SIZE};
use jit::host::{self, ClassInfo, Declared, MethodFlags, MethodInfo, Mutability};

use super::commands::Command;
use crate::class::loader::Loader;
use crate::class::{Annotations, Class, Dispatch, Field, Method};

const STABLE: &str = "Ljdk/internal/vm/annotation/Stable;";

/// What never changes, kept from one compilation to the next.
#[derive(Default)]
pub struct Descriptions {
    classes: RefCell<HashMap<ClassId, Rc<ClassInfo>>>,
    mutabilities: RefCell<HashMap<&'static Field, Mutability>>,
}

impl Descriptions {
    pub fn class(&self, id: ClassId) -> Rc<ClassInfo> {
        self.classes.borrow_mut().entry(id).or_insert_with(|| Rc::new(class(Class::from_id(id)))).clone()
    }

    pub fn field(&self, field: &'static Field) -> host::Field {
        host::Field {
            holder: field.holder().id,
            declared: Declared { ty: field.ty, class: declared_class(field.holder().loader, field.descriptor) },
            offset: field.offset,
            mutability: *self.mutabilities.borrow_mut().entry(field).or_insert_with(|| mutability(field)),
            null_restricted: field.is_null_restricted,
            flat: field.flat,
        }
    }
}

fn is_final(class: &Class) -> bool {
    match class.element() {
        Some(element) => is_final(element) && element.value.is_none(),
        None => class.flags.contains(AccessFlags::FINAL) || class.value.is_some(),
    }
}

fn class(class: &'static Class) -> ClassInfo {
    let record = class.record();
    ClassInfo {
        name: class.to_string(),
        flags: record.flags,
        is_interface: class.is_interface(),
        is_final: is_final(class),
        admits_values: class.is_value
            || class.is_interface()
            || matches!(class.name, "java/lang/Object" | "java/lang/Record" | "java/lang/Number"),
        display_depth: record.display.iter().position(|&id| id == class.id).map(|depth| depth as u32),
        size: record.size,
        element: class.element().and_then(|element| {
            Some(Declared { ty: element.basic_type()?, class: (!element.is_primitive()).then_some(element.id) })
        }),
        flat_element: class.flat_element(),
        markers: class
            .value
            .iter()
            .flat_map(|layout| &layout.leaves)
            .enumerate()
            .filter_map(|(index, leaf)| class.null_markers().contains(&(HEADER_SIZE + leaf.offset)).then_some(index))
            .collect(),
        leaves: class.value.as_ref().map(|layout| layout.leaves.to_vec()),
    }
}

/// Whether the method may be a value's `readObject`, or its helper. Compiled code would not see the fields change.
pub fn may_fill_a_value(method: &Method) -> bool {
    method.holder().is_value && method.descriptor.contains("Ljava/io/ObjectInputStream;")
}

fn loaded_class(loader: &'static Loader, descriptor: &str) -> Option<&'static Class> {
    if let Some(element) = descriptor.strip_prefix('[') {
        return match descriptor::basic_type(element)? {
            BasicType::Ref => loaded_class(loader, element)?.existing_array_class(),
            primitive => Some(Class::primitive_array(primitive)),
        };
    }
    let name = descriptor::class_name(descriptor)?;
    // Only the JDK's own loaders can define classes in these packages.
    loader.find(name).or_else(|| name.starts_with("java/").then(|| Loader::boot().find(name))?)
}

fn declared_class(loader: &'static Loader, descriptor: &str) -> Option<ClassId> {
    let class = loaded_class(loader, descriptor)?;
    (!class.innermost().is_interface() && class.superclass.is_some()).then_some(class.id)
}

pub fn method(method: &'static Method) -> MethodInfo {
    let holder = method.holder();
    let declared = |descriptor: &str| {
        Some(Declared { ty: descriptor::basic_type(descriptor)?, class: declared_class(holder.loader, descriptor) })
    };
    let receiver = Declared { ty: BasicType::Ref, class: (!holder.is_interface()).then_some(holder.id) };
    let parameters = descriptor::parameters(method.descriptor).filter_map(declared);
    let annotations = method.annotations();
    let is_kept_apart = Command::DontInline.names(method) || Command::Exclude.names(method) || may_fill_a_value(method);
    let flags = [
        (MethodFlags::STATIC, method.is_static()),
        (MethodFlags::CONSTRUCTOR, method.is_constructor()),
        (MethodFlags::FORCE_INLINE, annotations.contains(Annotations::FORCE_INLINE)),
        (MethodFlags::DONT_INLINE, annotations.contains(Annotations::DONT_INLINE) || is_kept_apart),
        (MethodFlags::LAMBDA_FORM, annotations.contains(Annotations::LAMBDA_FORM)),
        (MethodFlags::REFLECTIVE, method.is_reflective()),
        (MethodFlags::LIBRARY, holder.loader.is_boot()),
    ];
    MethodInfo {
        id: method.id,
        holder: holder.id,
        name: method.name,
        descriptor: method.descriptor,
        routine: method.routine.map(|it| host::Routine { address: it.function as usize, effect: it.effect }),
        parameters: (!method.is_static()).then_some(receiver).into_iter().chain(parameters).collect(),
        result: declared(descriptor::result(method.descriptor)),
        flags: flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0).collect(),
    }
}

pub fn bytecode_length(method: &Method) -> u32 {
    method.bytecode().map_or(0, |code| code.bytecode.len() as u32)
}

pub fn dispatch(dispatch: Dispatch) -> host::Dispatch {
    match dispatch {
        Dispatch::Direct => host::Dispatch::Direct,
        Dispatch::Virtual { slot } => host::Dispatch::Virtual { slot },
        Dispatch::Interface { interface, slot } => host::Dispatch::Interface { interface, slot },
    }
}

fn mutability(field: &'static Field) -> Mutability {
    let holder = field.holder();
    let is_stable = holder.loader.is_privileged()
        && field.member.is_some_and(|member| holder.pool().annotation_types(&member.attributes).any(|it| it == STABLE));
    let dimensions = field.descriptor.bytes().take_while(|&byte| byte == b'[').count() as u8;
    let is_final = field.flags.contains(AccessFlags::FINAL) && keeps_finals(field);
    match () {
        () if field.is_volatile() => Mutability::Volatile,
        // The collector clears it at any safepoint, and a copy kept in a register would stop it from doing so.
        () if (holder.name, field.name) == ("java/lang/ref/Reference", "referent") => Mutability::Volatile,
        () if (holder.name, field.name) == ("java/lang/invoke/CallSite", "target") => Mutability::Watched,
        // Strings are everywhere, and their bytes gain less from being constants than from staying put across calls.
        () if is_final && (dimensions == 0 || !is_stable || holder.name == "java/lang/String") => Mutability::Final,
        () if is_stable => Mutability::Stable { dimensions },
        () => Mutability::Mutable,
    }
}

/// Whether nothing changes the field after its initializer, if it is declared `final`.
fn keeps_finals(field: &Field) -> bool {
    let holder = field.holder();
    let is_library = holder.loader.is_boot();
    if field.is_static() {
        return !(is_library && holder.name == "java/lang/System" && matches!(field.name, "in" | "out" | "err"));
    }
    let is_record = holder.superclass.is_some_and(|superclass| superclass.name == "java/lang/Record");
    let is_trusted_library = is_library
        && matches!(
            holder.package_name(),
            "java/lang" | "java/lang/invoke" | "java/lang/reflect" | "java/util/stream" | "jdk/internal/reflect"
        );
    // The module system keeps reflection out of these, and they are not deserialized in place.
    let is_optional = is_library && holder.name.starts_with("java/util/Optional");
    holder.is_hidden || is_optional || is_record || holder.has(ClassFlags::VALUE) || is_trusted_library
}
