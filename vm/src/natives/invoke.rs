//! `MethodHandleNatives`: resolves the `MemberName`s that method handles are built on.

use classfile::BasicType;

use super::bind::{Env, Raw, bind, references_in};
use super::{reflection, unsafe_access};
use crate::class::access::throw_incompatible;
use crate::class::{Annotations, Class, Dispatch, Field, Method, dynamic};
use crate::heap::{Handle, Obj};
use crate::{Result, Value, boot_class, offset, strings};

const IS_METHOD: i32 = 1 << 16;
const IS_CONSTRUCTOR: i32 = 1 << 17;
const IS_FIELD: i32 = 1 << 18;
const CALLER_SENSITIVE: i32 = 1 << 20;
const TRUSTED_FINAL: i32 = 1 << 21;
const HIDDEN: i32 = 1 << 22;
const KIND_SHIFT: i32 = 24;

// Reference kinds (JVMS 5.4.3.5). Each `put` is two past its `get`.
const GET_FIELD: i32 = 1;
const GET_STATIC: i32 = 2;
const INVOKE_VIRTUAL: i32 = 5;
const INVOKE_STATIC: i32 = 6;
const INVOKE_SPECIAL: i32 = 7;
const INVOKE_INTERFACE: i32 = 9;

/// The lookup mode of `publicLookup`, whose lookup class means nothing.
const UNCONDITIONAL: i32 = 0x20;

macro_rules! member {
    ($field:literal) => {
        offset!("java/lang/invoke/MemberName", $field)
    };
}

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match name {
        _ if matches!(class, "java/lang/invoke/MethodHandle" | "java/lang/invoke/VarHandle") => bind(|thread: Env| {
            let message = "a signature-polymorphic method cannot be invoked reflectively";
            Err::<(), _>(thread.throw("java/lang/UnsupportedOperationException", message))
        }),
        _ if class != "java/lang/invoke/MethodHandleNatives" => None,
        "init" => bind(from_reflected),
        "resolve" => bind(resolve),
        // Every `MemberName` here is made with its name and type.
        "expand" => bind(|| ()),
        "objectFieldOffset" | "staticFieldOffset" => {
            bind(|member: Handle| member.get::<u32>(member!("vmindex")) as i64)
        }
        "staticFieldBase" => bind(|| None::<Obj>),
        "setCallSiteTargetNormal" | "setCallSiteTargetVolatile" => bind(set_target),
        "getMemberVMInfo" => bind(describe_for_assertions),
        "getNamedCon" => bind(|| 0),
        _ => None,
    }
}

/// The bits that `MemberName` and stack frames share.
pub fn method_flags(method: &Method) -> i32 {
    let caller_sensitive = method.annotations().contains(Annotations::CALLER_SENSITIVE);
    reflection::method_modifiers(method)
        | if caller_sensitive { CALLER_SENSITIVE } else { 0 }
        | if method.is_hidden() { HIDDEN } else { 0 }
}

fn set_method(member: Handle, named: &'static Class, method: &'static Method, is_dispatched: bool) {
    let (kind, class) = match method.dispatch {
        _ if method.is_static() => (INVOKE_STATIC, method.holder()),
        Dispatch::Virtual { .. } if is_dispatched => (INVOKE_VIRTUAL, method.holder()),
        Dispatch::Interface { .. } if is_dispatched && named.is_interface() => (INVOKE_INTERFACE, method.holder()),
        Dispatch::Interface { .. } if is_dispatched => (INVOKE_VIRTUAL, named),
        _ => (INVOKE_SPECIAL, method.holder()),
    };
    let sort = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    member.set(member!("flags"), method_flags(method) & !HIDDEN | sort | kind << KIND_SHIFT);
    member.set(member!("vmtarget"), method.id.0);
    member.set_ref(member!("clazz"), class.mirror());
}

fn set_field(member: Handle, field: &'static Field, is_setter: bool) {
    let kind = if field.is_static() { GET_STATIC } else { GET_FIELD } + if is_setter { 2 } else { 0 };
    let trusted = if reflection::is_trusted_final(field) { TRUSTED_FINAL } else { 0 };
    member.set(member!("flags"), reflection::field_modifiers(field) | IS_FIELD | trusted | kind << KIND_SHIFT);
    member.set(member!("vmindex"), unsafe_access::offset_of(field) as u32);
    member.set_ref(member!("clazz"), field.holder().mirror());
}

/// The static field that a resolved `MemberName` gets or sets.
pub fn static_field(member: Obj) -> Option<&'static Field> {
    let class = Class::from_mirror(member.at(member!("clazz")).load_ref()?);
    let offset = i64::from(member.at(member!("vmindex")).load::<u32>());
    class.fields.iter().find(|field| field.is_static() && unsafe_access::offset_of(field) == offset)
}

fn from_reflected(member: Handle, reflected: Obj) {
    if reflected.class().name == "java/lang/reflect/Field" {
        return set_field(member, reflection::field_of(reflected), false);
    }
    // The library notices that a signature-polymorphic method stays unresolved, and handles it itself.
    let method = reflection::method_of(reflected);
    if !method.is_polymorphic() {
        set_method(member, method.holder(), method, true);
    }
}

/// The descriptor of a `Class` or a `MethodType`.
fn descriptor_of(ty: Obj) -> String {
    let of_class = |mirror: Option<Obj>| mirror.map(|it| Class::from_mirror(it).descriptor()).unwrap_or_default();
    match ty.class().name {
        "java/lang/Class" => of_class(Some(ty)),
        "java/lang/String" => strings::to_rust(ty),
        _ => {
            let parameters = ty.at(offset!("java/lang/invoke/MethodType", "ptypes")).load_ref();
            let parameters: String = parameters.into_iter().flat_map(references_in).map(of_class).collect();
            format!("({parameters}){}", of_class(ty.at(offset!("java/lang/invoke/MethodType", "rtype")).load_ref()))
        }
    }
}

fn resolve(
    thread: Env,
    member: Handle,
    caller: Option<&'static Class>,
    lookup_mode: i32,
    is_speculative: bool,
) -> Result<Option<Handle>> {
    let is_resolved = member.get::<u32>(member!("vmtarget")) != 0 || member.get::<u32>(member!("vmindex")) != 0;
    let accessor = caller.filter(|_| lookup_mode & UNCONDITIONAL == 0 || lookup_mode < 0);
    match if is_resolved { Ok(()) } else { link(thread, member, accessor) } {
        Err(thrown) if is_speculative => thread.catch(thrown, "java/lang/LinkageError").map(|_| None),
        outcome => outcome.map(|()| Some(member)),
    }
}

fn link(thread: Env, member: Handle, accessor: Option<&'static Class>) -> Result<()> {
    let [Some(class), Some(name), Some(ty)] =
        [member!("clazz"), member!("name"), member!("type")].map(|offset| member.get_ref(offset))
    else {
        return Err(thread.throw(super::ILLEGAL_ARGUMENT, "nothing to resolve"));
    };
    let (named, name, descriptor) = (Class::from_mirror(class), strings::to_rust(name), descriptor_of(ty));
    let flags: i32 = member.get(member!("flags"));
    let kind = flags >> KIND_SHIFT & 0xf;
    named.link(thread)?;
    if flags & IS_FIELD != 0 {
        set_field(member, named.link_field(thread, accessor, &name, &descriptor)?, kind > GET_STATIC);
        return Ok(());
    }
    let mut method = named.link_method(thread, accessor, &name, &descriptor)?;
    if method.is_polymorphic() || method.name == "<clinit>" {
        let linker = method.specialize_linker(thread, &descriptor)?;
        method = linker.ok_or_else(|| thread.throw("java/lang/NoSuchMethodError", format!("'{method}'")))?;
    }
    if method.is_static() != (kind == INVOKE_STATIC) {
        let expected = if method.is_static() { "Expecting non-static" } else { "Expected static" };
        return Err(throw_incompatible(thread, format!("{expected} method '{method}'")));
    }
    set_method(member, named, method, matches!(kind, INVOKE_VIRTUAL | INVOKE_INTERFACE));
    Ok(())
}

fn set_target(thread: Env, site: Handle, target: Option<Handle>) {
    site.set_ref(offset!("java/lang/invoke/CallSite", "target"), target);
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    crate::tier2::call_site_changed(thread, site);
}

/// What the library's assertions expect: an index that is negative for a direct call, and a target.
fn describe_for_assertions(thread: Env, member: Handle) -> Result<Handle> {
    let kind = member.get::<i32>(member!("flags")) >> KIND_SHIFT & 0xf;
    let index = if kind < INVOKE_VIRTUAL || matches!(kind, INVOKE_VIRTUAL | INVOKE_INTERFACE) { 0 } else { -1 };
    let is_method = dynamic::member_target(member.obj()).is_some();
    let target = if is_method { Some(member) } else { thread.nullable(member.get_ref(member!("clazz"))) };
    let parts = [Value::Long(index).boxed(thread, BasicType::Long)?, target];
    thread.new_array(boot_class!(thread, "java/lang/Object")?, &parts)
}
