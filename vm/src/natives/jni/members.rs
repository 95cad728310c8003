//! JNI's classes, fields and calls. A `jmethodID` or a `jfieldID` is the address of the member.

use std::ffi::{VaList, c_int};
use std::sync::atomic::Ordering::Relaxed;

use classfile::BasicType;
use smallvec::SmallVec;

use super::text::Text;
use super::{Returned, from_c, is_float, serve};
use crate::class::define::Definition;
use crate::class::loader::Loader;
use crate::class::{Body, Class, Field, Method};
use crate::heap::{Address, Handle, Obj};
use crate::natives::bind::{Env, Unused, Word, arguments};
use crate::natives::{FOREIGN, implemented_here, reflection, stack};
use crate::{Result, Value};

arguments! {
    // SAFETY: C code passes an id that it was given, and members are never freed.
    &'static Method = |source| unsafe { (source.word() as *const Method).as_ref() }.ok_or_else(|| source.thread().throw_null_pointer())?;
    // SAFETY: as for a method.
    &'static Field = |source| unsafe { (source.word() as *const Field).as_ref() }.ok_or_else(|| source.thread().throw_null_pointer())?;
}

pub fn id<T>(member: &'static T) -> usize {
    std::ptr::from_ref(member) as usize
}

/// C code may call Java with an exception pending. That one is thrown unless the call throws another.
fn shielded<T>(thread: Env, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let pending = thread.take_exception();
    work().inspect(|_| thread.set_exception(pending.map(Handle::obj)))
}

pub fn define_class(
    thread: Env,
    name: Text,
    loader: &'static Loader,
    bytes: Address,
    length: i32,
) -> Result<&'static Class> {
    let bytes: &[u8] = if length > 0 { bytes.slice(length as usize) } else { &[] };
    thread.define_class(loader, bytes.into(), &Definition { name: name.0.as_deref(), ..Default::default() })
}

/// The loader of the native method that is running, or of the class whose library is being loaded.
fn calling_loader(thread: Env) -> Result<&'static Loader> {
    const LIBRARIES: &str = "jdk/internal/loader/NativeLibraries";
    let ask = |class, name, descriptor| Ok(thread.call_static(class, name, descriptor, &[])?.handle().map(Handle::obj));
    Ok(match stack::find_caller(thread, 0, |_| true).map(Method::holder) {
        Some(class) if class.name == LIBRARIES => ask(LIBRARIES, "getFromClass", "()Ljava/lang/Class;")?
            .map_or(Loader::boot(), |it| Class::from_mirror(it).loader),
        Some(class) => class.loader,
        None => Loader::of(ask("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;")?),
    })
}

pub fn find_class(thread: Env, name: Text) -> Result<&'static Class> {
    let name = name.as_str();
    let name = name.strip_circumfix('L', ';').unwrap_or(name);
    shielded(thread, || {
        let class = calling_loader(thread)?.load(thread, name)?;
        class.initialize(thread).map(|()| class)
    })
}

pub fn method_id<const STATIC: bool>(
    thread: Env,
    class: &'static Class,
    name: Text,
    descriptor: Text,
) -> Result<usize> {
    let (name, descriptor) = (name.0.as_deref().unwrap_or("<init>"), descriptor.as_str());
    shielded(thread, || class.initialize(thread))?;
    class.find_method(name, descriptor).filter(|method| method.is_static() == STATIC).map(id).ok_or_else(|| {
        let prefix = if STATIC { "static " } else { "" };
        thread.throw("java/lang/NoSuchMethodError", format!("{prefix}{}.{name}{descriptor}", class.descriptor()))
    })
}

pub fn field_id<const STATIC: bool>(thread: Env, class: &'static Class, name: Text, descriptor: Text) -> Result<usize> {
    let (name, descriptor) = (name.as_str(), descriptor.as_str());
    shielded(thread, || class.initialize(thread))?;
    class.find_field(name, descriptor).filter(|field| field.is_static() == STATIC).map(id).ok_or_else(|| {
        thread.throw(
            "java/lang/NoSuchFieldError",
            if STATIC { name.into() } else { format!("{class}.{name} {descriptor}") },
        )
    })
}

pub fn from_reflected_method(thread: Env, reflected: Obj) -> Result<usize> {
    let method = reflection::method_of(reflected);
    method.holder().initialize(thread).map(|()| id(method))
}

pub fn from_reflected_field(thread: Env, reflected: Obj) -> Result<usize> {
    let field = reflection::field_of(reflected);
    field.holder().initialize(thread).map(|()| id(field))
}

fn holder_of(thread: Env, object: Option<Obj>, field: &Field) -> Result<Option<Obj>> {
    if field.is_static() || object.is_some() { Ok(object) } else { Err(thread.throw_null_pointer()) }
}

/// For a static field, `object` is its class, which is not needed.
pub fn get_field(thread: Env, object: Option<Obj>, field: &'static Field) -> Result<Word> {
    Ok(Word::of(field.ty, field.load(thread, holder_of(thread, object, field)?)?))
}

/// The value is in whichever register its type goes in.
pub extern "C" fn set_field(env: usize, object: u64, field: u64, integer: u64, float: f64) -> Returned {
    let set = |thread: Env, object: Option<Obj>, field: &'static Field, integer: u64, float: u64| {
        let bits = from_c(field.ty, if is_float(field.ty) { float } else { integer });
        field.store(thread, holder_of(thread, object, field)?, bits)
    };
    serve(set, env, [object, field, integer, float.to_bits(), 0])
}

/// Arguments as C passes them: a `va_list` if `LIST`, or else an array of `jvalue`.
fn arguments_at<const LIST: bool>(
    thread: Env,
    method: &Method,
    receiver: Option<Handle>,
    start: Address,
) -> SmallVec<Value, 8> {
    // SAFETY: the functions that take a list pass its address, and it outlives the call.
    let mut list = LIST.then(|| unsafe { (*start.pointer::<VaList>()).clone() });
    let declared = method.parameters().iter().skip((!method.is_static()).into()).enumerate().map(|(index, &ty)| {
        let bits = match &mut list {
            // SAFETY: JNI has the caller pass what the method declares, with C's promotions.
            Some(list) => unsafe {
                match ty {
                    BasicType::Float => (list.next_arg::<f64>() as f32).to_bits().into(),
                    BasicType::Double => list.next_arg::<f64>().to_bits(),
                    BasicType::Long => list.next_arg::<i64>() as u64,
                    BasicType::Ref => list.next_arg::<*const ()>() as u64,
                    _ => list.next_arg::<c_int>() as u64,
                }
            },
            None => (start + index * size_of::<u64>()).load(),
        };
        Value::from_bits(thread, Some(ty), from_c(ty, bits))
    });
    receiver.filter(|_| !method.is_static()).map(Value::from).into_iter().chain(declared).collect()
}

/// Also serves static methods, whose class is in the place of the receiver.
pub fn call<const LIST: bool>(
    thread: Env,
    receiver: Option<Handle>,
    method: &'static Method,
    rest: Address,
) -> Result<Value> {
    let arguments = arguments_at::<LIST>(thread, method, receiver, rest);
    let target = if method.is_static() { method } else { thread.select(method, receiver.map(Handle::obj))? };
    shielded(thread, || thread.call(target, &arguments))
}

pub fn call_exactly<const LIST: bool>(
    thread: Env,
    receiver: Handle,
    _: Unused,
    method: &'static Method,
    rest: Address,
) -> Result<Value> {
    let arguments = arguments_at::<LIST>(thread, method, Some(receiver), rest);
    shielded(thread, || thread.call(method, &arguments))
}

pub fn construct<const LIST: bool>(
    thread: Env,
    class: &'static Class,
    constructor: &'static Method,
    rest: Address,
) -> Result<Handle> {
    let object = thread.handle(shielded(thread, || reflection::allocate(thread, class))?);
    call_exactly::<LIST>(thread, object, Unused, constructor, rest).map(|_| object)
}

extern "C" fn call_with_list(env: usize, receiver: u64, method: u64, list: VaList) -> Returned {
    serve(call::<true>, env, [receiver, method, &raw const list as u64, 0, 0])
}

extern "C" fn call_exactly_with_list(env: usize, receiver: u64, class: u64, method: u64, list: VaList) -> Returned {
    serve(call_exactly::<true>, env, [receiver, class, method, &raw const list as u64, 0])
}

extern "C" fn construct_with_list(env: usize, class: u64, constructor: u64, list: VaList) -> Returned {
    serve(construct::<true>, env, [class, constructor, &raw const list as u64, 0, 0])
}

unsafe extern "C" fn call_variadic(env: usize, receiver: u64, method: u64, list: ...) -> Returned {
    call_with_list(env, receiver, method, list)
}

unsafe extern "C" fn call_exactly_variadic(env: usize, receiver: u64, class: u64, method: u64, list: ...) -> Returned {
    call_exactly_with_list(env, receiver, class, method, list)
}

unsafe extern "C" fn construct_variadic(env: usize, class: u64, constructor: u64, list: ...) -> Returned {
    construct_with_list(env, class, constructor, list)
}

/// Each kind of call in its three forms: variadic, with a `va_list`, and with an array.
pub fn call_forms() -> [[usize; 3]; 3] {
    let forms = |variadic: *const (), list: *const (), array| [variadic as usize, list as usize, array];
    [
        forms(call_variadic as _, call_with_list as _, super::entry(call::<false>)),
        forms(call_exactly_variadic as _, call_exactly_with_list as _, super::entry(call_exactly::<false>)),
        forms(construct_variadic as _, construct_with_list as _, super::entry(construct::<false>)),
    ]
}

/// `entries` are `JNINativeMethod`s: a name, a descriptor and a function.
pub fn register_natives(thread: Env, class: &'static Class, entries: Address, count: i32) -> Result<()> {
    for index in 0..count.max(0) as usize {
        let [name, descriptor, function] = [0, 1, 2].map(|word| (entries + (index * 3 + word) * 8).load::<usize>());
        let [name, descriptor] = [name, descriptor].map(|text| Text::at(Address(text)));
        let found = class.find_method(name.as_str(), descriptor.as_str());
        let Some(method) = found.filter(|method| method.body == Body::Native) else {
            let cause = if found.is_some() { "is not declared as native" } else { "name or signature does not match" };
            let method = crate::class::spell(class, name.as_str(), descriptor.as_str());
            return Err(thread.throw("java/lang/NoSuchMethodError", format!("Method '{method}' {cause}")));
        };
        if implemented_here(method).is_none() {
            method.binding.store(if function == 0 { 0 } else { function | FOREIGN }, Relaxed);
        }
    }
    Ok(())
}

pub fn unregister_natives(class: &'static Class) {
    class.methods.iter().for_each(|method| method.binding.store(0, Relaxed));
}
