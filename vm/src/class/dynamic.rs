//! `invokedynamic`, dynamic constants and signature-polymorphic methods.
//!
//! The library does the linking. It answers with a static method, and an appendix to pass after the
//! site's own arguments.

use std::sync::LazyLock;

use classfile::{AccessFlags, BasicType, Constant, PoolIndex, descriptor};
use hashbrown::HashMap;
use jit::abi::MethodId;
use parking_lot::Mutex;

use super::{Body, Class, Linker, Method, access};
use crate::heap::{Handle, Obj, Root};
use crate::thread::Thread;
use crate::{Result, Value, boot_class, offset, strings};

const INVOKE_VIRTUAL: i32 = 5;

pub struct Adapter {
    pub method: &'static Method,
    pub appendix: Option<Root>,
}

/// The declaration of a method that takes whatever descriptor its caller gives.
pub fn polymorphic_method(class: &Class, name: &str) -> Option<&'static Method> {
    if !matches!(class.name, "java/lang/invoke/MethodHandle" | "java/lang/invoke/VarHandle") {
        return None;
    }
    class
        .methods
        .iter()
        .find(|method| method.name == name && method.flags.contains(AccessFlags::NATIVE | AccessFlags::VARARGS))
}

impl Method {
    pub fn is_polymorphic(&self) -> bool {
        self.body == Body::Native && polymorphic_method(self.holder(), self.name).is_some()
    }

    /// For a declared method-handle primitive, the method that has this descriptor.
    pub fn specialize_linker(&self, thread: &Thread, descriptor: &str) -> Result<Option<&'static Method>> {
        type Linkers = HashMap<(&'static str, String), &'static Method>;
        static LINKERS: LazyLock<Mutex<Linkers>> = LazyLock::new(Mutex::default);
        let linker = match self.name {
            "invokeBasic" => Linker::InvokeBasic,
            "linkToStatic" => Linker::Static,
            "linkToSpecial" => Linker::Special,
            "linkToVirtual" => Linker::Virtual,
            "linkToInterface" => Linker::Interface,
            "linkToNative" => {
                return Err(thread.throw(
                    "java/lang/UnsupportedOperationException",
                    "flatjvm does not support foreign-function downcalls",
                ));
            }
            _ => return Ok(None),
        };
        let key = (self.name, descriptor.to_owned());
        if let Some(&method) = LINKERS.lock().get(&key) {
            return Ok(Some(method));
        }
        let spelling = (self.name, &*descriptor.to_owned().leak());
        let method = Method::synthetic(
            thread,
            self.holder(),
            spelling,
            self.flags - AccessFlags::VARARGS,
            Body::Linker(linker),
        )?;
        Ok(Some(LINKERS.lock().entry(key).or_insert(method)))
    }
}

/// The method that a resolved `MemberName` stands for.
#[inline]
pub fn member_target(member: Obj) -> Option<&'static Method> {
    let id: u32 = member.at(offset!("java/lang/invoke/MemberName", "vmtarget")).load();
    (id != 0).then(|| Method::from_id(MethodId(id)))
}

/// The method that implements a method handle.
#[inline]
pub fn handle_target(handle: Obj) -> Option<&'static Method> {
    let [form, member, _] = path_to_handle_target();
    member_target(handle.at(form).load_ref()?.at(member).load_ref()?)
}

/// The offsets of a method handle's form, of the form's member, and of the member's method.
#[inline]
pub fn path_to_handle_target() -> [u32; 3] {
    [
        offset!("java/lang/invoke/MethodHandle", "form"),
        offset!("java/lang/invoke/LambdaForm", "vmentry"),
        offset!("java/lang/invoke/MemberName", "vmtarget"),
    ]
}

fn upcall(thread: &Thread, name: &str, arguments: &[Value]) -> Result<Option<Handle>> {
    let natives = thread.initialized_class("java/lang/invoke/MethodHandleNatives")?;
    let method = natives.methods.iter().find(|method| method.name == name).expect("JDK 25 has the upcall");
    Ok(thread.call(method, arguments)?.handle())
}

fn upcall_for_adapter(thread: &Thread, caller: &Class, name: &str, arguments: &[Value]) -> Result<Adapter> {
    let appendix = thread.new_array(boot_class!(thread, "java/lang/Object")?, &[None])?;
    let member = upcall(thread, name, &[arguments, &[appendix.into()]].concat())?;
    let method = member.and_then(|member| member_target(member.obj())).expect("the library returns a resolved method");
    method.holder().initialize(thread)?;
    caller.depend_on(method.holder());
    Ok(Adapter {
        method,
        appendix: appendix.obj().element(0).load_ref().map(|object| caller.storage.keep(Some(object))),
    })
}

fn accessible_type(thread: &Thread, caller: &'static Class, descriptor: &str) -> Result<&'static Class> {
    let class = caller.loader.load_type(thread, descriptor)?;
    access::check_class(thread, caller, class).map(|()| class)
}

pub fn method_type(thread: &Thread, caller: &'static Class, descriptor: &str) -> Result<Handle> {
    let parameters = descriptor::parameters(descriptor).map(|ty| accessible_type(thread, caller, ty));
    let parameters = thread.new_class_array(parameters.collect::<Result<Vec<_>>>()?)?;
    let result = accessible_type(thread, caller, descriptor::result(descriptor))?;
    Ok(upcall(thread, "findMethodHandleType", &[result.into(), parameters.into()])?
        .expect("the library returns a type"))
}

pub(super) fn method_handle(
    thread: &Thread,
    caller: &'static Class,
    kind: u8,
    member: PoolIndex,
) -> Result<Option<Handle>> {
    let member = caller.pool().member_ref(member);
    let named = caller.resolve_class(thread, member.class)?;
    let ty = match member.descriptor.starts_with('(') {
        true => method_type(thread, caller, member.descriptor)?,
        false => accessible_type(thread, caller, member.descriptor)?.mirror(),
    };
    let name = strings::intern_str(thread, member.name)?;
    upcall(
        thread,
        "linkMethodHandleConstant",
        &[caller.into(), Value::Int(kind.into()), named.into(), name.into(), ty.into()],
    )
}

/// The bootstrap method's handle, and its static arguments as the library takes them.
fn bootstrap(thread: &Thread, caller: &'static Class, index: u16) -> Result<(Option<Handle>, Option<Handle>)> {
    thread.check_native_stack()?;
    let (method, arguments) = caller.pool().bootstrap_method(index);
    let method = caller.resolve_object(thread, method)?.handle();
    let boxed = |&index: &PoolIndex| match caller.pool().constant(index) {
        Some(Constant::Integer(value)) => Value::Int(value).boxed(thread, BasicType::Int),
        Some(Constant::Long(value)) => Value::Long(value).boxed(thread, BasicType::Long),
        Some(Constant::Float(value)) => Value::Float(value).boxed(thread, BasicType::Float),
        Some(Constant::Double(value)) => Value::Double(value).boxed(thread, BasicType::Double),
        Some(Constant::Class(_)) => Ok(Some(caller.resolve_class(thread, index)?.mirror())),
        _ => Ok(caller.resolve_object(thread, index)?.handle()),
    };
    let arguments = match arguments.iter().map(boxed).collect::<Result<Vec<_>>>()?[..] {
        [] => None,
        [Some(only)] if only.class().element().is_none() => Some(only),
        ref several => Some(thread.new_array(boot_class!(thread, "java/lang/Object")?, several)?),
    };
    Ok((method, arguments))
}

pub(super) fn constant(
    thread: &Thread,
    caller: &'static Class,
    index: u16,
    name: &str,
    descriptor: &str,
) -> Result<Option<Handle>> {
    let ty = accessible_type(thread, caller, descriptor)?;
    let (method, arguments) = bootstrap(thread, caller, index)?;
    let name = strings::intern_str(thread, name)?;
    upcall(thread, "linkDynamicConstant", &[caller.into(), method.into(), name.into(), ty.into(), arguments.into()])
}

/// Links one `invokedynamic` instruction.
pub fn link_call_site(thread: &Thread, caller: &'static Class, index: PoolIndex) -> Result<Adapter> {
    let Some(Constant::InvokeDynamic { bootstrap: index, name, descriptor }) = caller.pool().constant(index) else {
        unreachable!("the decoder checks the constant's kind");
    };
    let (method, arguments) = bootstrap(thread, caller, index)?;
    let ty = method_type(thread, caller, descriptor)?;
    let name = strings::intern_str(thread, name)?;
    upcall_for_adapter(
        thread,
        caller,
        "linkCallSite",
        &[caller.into(), method.into(), name.into(), ty.into(), arguments.into()],
    )
}

/// Links a call of a signature-polymorphic method.
pub fn link_polymorphic(
    thread: &Thread,
    caller: &'static Class,
    declared: &Method,
    descriptor: &str,
) -> Result<Adapter> {
    if let Some(method) = declared.specialize_linker(thread, descriptor)? {
        return Ok(Adapter { method, appendix: None });
    }
    let ty = method_type(thread, caller, descriptor)?;
    let name = strings::intern_str(thread, declared.name)?;
    let arguments = [caller.into(), Value::Int(INVOKE_VIRTUAL), declared.holder().into(), name.into(), ty.into()];
    upcall_for_adapter(thread, caller, "linkMethod", &arguments)
}
