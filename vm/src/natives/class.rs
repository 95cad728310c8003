//! `java.lang.Object`, and what `java.lang.Class` asks about a class apart from its members.

use classfile::{AccessFlags, Attributes, BasicType, ClassFile, InnerClass, PoolIndex};

use super::bind::{Env, Raw, bind};
use super::{ILLEGAL_ARGUMENT, reflection};
use crate::class::Class;
use crate::heap::{Handle, Obj};
use crate::{Result, arrays, boot_class, offset, strings};

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match (class, name) {
        ("java/lang/Object", _) => object(name),
        ("java/lang/Class", _) => mirror(name),
        ("jdk/internal/reflect/Reflection", "getClassAccessFlags") => {
            bind(|class: &'static Class| class.access_flags())
        }
        ("jdk/internal/reflect/Reflection", "areNestMates") => {
            bind(|thread: Env, a: &'static Class, b: &'static Class| Ok(a.nest_host(thread)? == b.nest_host(thread)?))
        }
        _ => None,
    }
}

fn object(name: &str) -> Option<Raw> {
    match name {
        "getClass" => bind(|this: Obj| this.class()),
        "hashCode" => bind(|thread: Env, this: Handle| thread.identity_hash(this)),
        "clone" => bind(|thread: Env, this: Handle| arrays::clone(thread, this)),
        "notify" => bind(|thread: Env, this: Obj| thread.notify(this, 1)),
        "notifyAll" => bind(|thread: Env, this: Obj| thread.notify(this, usize::MAX)),
        "wait0" => bind(|thread: Env, this: Handle, millis: i64| match u64::try_from(millis) {
            Ok(millis) => thread.wait(this, (millis > 0).then(|| std::time::Duration::from_millis(millis))),
            Err(_) => Err(thread.throw(ILLEGAL_ARGUMENT, "timeout value is negative")),
        }),
        _ => None,
    }
}

fn mirror(name: &str) -> Option<Raw> {
    type This = &'static Class;
    match name {
        "getPrimitiveClass" => bind(|name: String| Class::primitive_named(&name)),
        "isInstance" => bind(|this: This, object: Option<Obj>| object.is_some_and(|it| it.is_instance_of(this.id))),
        "isAssignableFrom" => bind(|this: This, other: This| other.is_subtype_of(this)),
        "isHidden" => bind(|this: This| this.is_hidden),
        "isRecord0" => bind(is_record),
        "initClassName" => bind(|thread: Env, this: This| name_of(thread, this)),
        "getSuperclass" => bind(|this: This| this.reflected_superclass()),
        "getInterfaces0" => bind(|thread: Env, this: This| thread.new_class_array(this.interfaces.iter().copied())),
        "getEnclosingMethod0" => bind(enclosing_method),
        "getDeclaringClass0" => bind(declaring_class),
        "getSimpleBinaryName0" => bind(|this: This| own_entry(this)?.name),
        "getDeclaredClasses0" => bind(member_classes),
        "getGenericSignature0" => bind(|this: This| this.file().and_then(|file| file.signature(&file.attributes))),
        "getRawAnnotations" => bind(|thread: Env, this: This| attribute(thread, this, reflection::ANNOTATIONS)),
        "getRawTypeAnnotations" => {
            bind(|thread: Env, this: This| attribute(thread, this, reflection::TYPE_ANNOTATIONS))
        }
        "getNestHost0" => bind(|thread: Env, this: This| this.nest_host(thread)),
        "getNestMembers0" => bind(nest_members),
        "getPermittedSubclasses0" => bind(permitted_subclasses),
        "getClassAccessFlagsRaw0" => bind(|class: &'static Class| class.access_flags()),
        "getClassFileVersion0" => bind(|this: This| {
            let version = |file: &ClassFile| i32::from(file.minor) << 16 | i32::from(file.major);
            this.innermost().file().map_or(classfile::NEWEST_VERSION.into(), version)
        }),
        _ => None,
    }
}

/// `Class.getName`.
pub fn name_of(thread: Env, class: &Class) -> Result<Handle> {
    if let Some(name) = class.mirror().get_ref(offset!("java/lang/Class", "name")) {
        return Ok(thread.handle(name));
    }
    let name = strings::intern_str(thread, &class.to_string())?;
    class.mirror().set_ref(offset!("java/lang/Class", "name"), name);
    Ok(name)
}

pub fn is_record(class: &'static Class) -> bool {
    class.flags.contains(AccessFlags::FINAL)
        && class.superclass.is_some_and(|it| it.name == "java/lang/Record")
        && class.pool().record_components().is_some()
}

fn attribute(thread: Env, class: &'static Class, name: &str) -> Result<Option<Handle>> {
    class.file().map_or(Ok(None), |file| attribute_bytes(thread, file, &file.attributes, name))
}

pub fn attribute_bytes(thread: Env, file: &ClassFile, list: &Attributes, name: &str) -> Result<Option<Handle>> {
    file.attribute(list, name).map(|bytes| thread.new_primitive_array(BasicType::Byte, bytes)).transpose()
}

fn enclosing_method(thread: Env, class: &'static Class) -> Result<Option<Handle>> {
    let Some(enclosing) = class.file().and_then(ClassFile::enclosing_method) else { return Ok(None) };
    let (name, descriptor) = enclosing.method.unzip();
    let holder = class.resolve_class(thread, enclosing.class)?;
    let parts = [Some(holder.mirror()), thread.nullable_string(name)?, thread.nullable_string(descriptor)?];
    thread.new_array(boot_class!(thread, "java/lang/Object")?, &parts).map(Some)
}

fn own_entry(class: &Class) -> Option<InnerClass<'static>> {
    let file = class.file()?;
    file.inner_classes().find(|entry| file.class_name(entry.inner) == class.name)
}

/// Throws unless `outer` also lists `inner` among its nested classes.
fn check_nesting(thread: Env, outer: &Class, inner: &Class) -> Result<()> {
    if outer.file().is_some_and(|file| file.inner_classes().any(|entry| file.class_name(entry.inner) == inner.name)) {
        return Ok(());
    }
    let message = format!("{outer} and {inner} disagree on InnerClasses attribute");
    Err(crate::class::access::throw_incompatible(thread, message))
}

fn declaring_class(thread: Env, class: &'static Class) -> Result<Option<&'static Class>> {
    let Some(index) = own_entry(class).and_then(|entry| entry.outer) else { return Ok(None) };
    let outer = class.resolve_class(thread, index)?;
    check_nesting(thread, outer, class).map(|()| Some(outer))
}

fn member_classes(thread: Env, class: &'static Class) -> Result<Handle> {
    let entries = class.file().into_iter().flat_map(ClassFile::inner_classes);
    let members = entries.filter(|entry| entry.outer.is_some_and(|outer| class.pool().class_name(outer) == class.name));
    thread.new_class_array(members.map(|entry| class.resolve_class(thread, entry.inner)).collect::<Result<Vec<_>>>()?)
}

/// Leaves out the classes that cannot be loaded.
fn loadable(
    thread: Env,
    class: &'static Class,
    indexes: impl Iterator<Item = PoolIndex>,
) -> Result<Vec<&'static Class>> {
    let load = |index| match class.resolve_class(thread, index) {
        Ok(class) => Some(Ok(class)),
        Err(thrown) => thread.catch(thrown, "java/lang/LinkageError").err().map(Err),
    };
    indexes.filter_map(load).collect()
}

fn nest_members(thread: Env, class: &'static Class) -> Result<Handle> {
    let host = class.nest_host(thread)?;
    let mut members = vec![host];
    for member in loadable(thread, host, host.file().into_iter().flat_map(ClassFile::nest_members))? {
        if member.nest_host(thread)? == host {
            members.push(member);
        }
    }
    thread.new_class_array(members)
}

fn permitted_subclasses(thread: Env, class: &'static Class) -> Result<Option<Handle>> {
    let permitted = class.file().and_then(ClassFile::permitted_subclasses);
    permitted.map(|indexes| thread.new_class_array(loadable(thread, class, indexes)?)).transpose()
}
