//! Running Java inside a Rust program.
//!
//! The executable needs the link arguments of flatjvm's `build.rs`. `docs/embedding.md` lists them, and
//! `examples/embed` is a whole program.

use std::marker::PhantomData;
use std::sync::mpsc::Receiver;
use std::{env, fmt};

use classfile::{BasicType, descriptor};
pub use report::{Event, Record};

use crate::class::loader::Loader;
use crate::class::{Class, Method};
use crate::heap::{Handle, Obj, Root};
use crate::thread::Thread;
use crate::{BootError, Options, Result, boot, call, crash, launch, strings, values, vm};

/// The process's one VM. The Rust thread that starts it is Java's main thread, and the only one that can call it.
///
/// Dropping it does what the end of `main` does: waits for Java's other threads, and runs the shutdown hooks.
pub struct Jvm {
    thread: &'static Thread,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// An argument or a result. An argument has exactly its parameter's type: nothing is widened or boxed.
#[derive(Debug, PartialEq)]
pub enum Value<'vm> {
    Void,
    Boolean(bool),
    Byte(i8),
    Char(u16),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Null,
    /// A `java.lang.String`, copied.
    String(String),
    Object(Object<'vm>),
}

/// Keeps a Java object alive until it is dropped. Two are equal if Java's `==` says so.
pub struct Object<'vm> {
    jvm: &'vm Jvm,
    root: Root,
}

/// What a call threw. A call that does not fit its method throws too.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{class}{}", message.as_ref().map(|it| format!(": {it}")).unwrap_or_default())]
pub struct Exception {
    /// Such as `java.lang.ArithmeticException`.
    pub class: String,
    pub message: Option<String>,
}

impl Jvm {
    /// Boots the JDK at `options.java_home` or, if that is empty, the one that `flatjvm` would find.
    pub fn start(options: Options) -> Result<Jvm, BootError> {
        create_vm(options)?;
        Jvm::boot()
    }

    /// Also gives every event of the log. They queue up until they are received, or the receiver is dropped.
    pub fn start_with_events(mut options: Options) -> Result<(Jvm, Receiver<Record>), BootError> {
        options.events.has_subscriber = true;
        create_vm(options)?;
        let events = vm().events.subscribe();
        Ok((Jvm::boot()?, events))
    }

    fn boot() -> Result<Jvm, BootError> {
        let thread = Thread::attach().map_err(|error| BootError(format!("could not attach the thread: {error}")))?;
        boot::boot(thread).map_err(BootError).inspect_err(|_| thread.detach())?;
        thread.leave_java();
        crash::set_in_host(true);
        Ok(Jvm { thread, stays_on_its_thread: PhantomData })
    }

    /// Calls a static method, whatever its access. `class` is a name such as `java.lang.Math`, which the system class
    /// loader looks up, and `descriptor` is as `javap -s` prints it.
    pub fn call_static(&self, class: &str, name: &str, descriptor: &str, arguments: &[Value]) -> Outcome<'_> {
        self.call(|thread| {
            let method = find_method(thread, load(thread, class)?, name, descriptor, true)?;
            method.holder().initialize(thread)?;
            Ok(self.to_rust(method, thread.call(method, &to_java(thread, method, arguments)?)?))
        })
    }

    /// Does what `new` does.
    pub fn construct(&self, class: &str, descriptor: &str, arguments: &[Value]) -> Result<Object<'_>, Exception> {
        self.call(|thread| {
            let class = load(thread, class)?;
            let constructor = thread.method(class, "<init>", descriptor)?;
            if !std::ptr::eq(constructor.holder(), class) {
                return Err(thread.throw("java/lang/NoSuchMethodError", format!("{class}.<init>{descriptor}")));
            }
            Ok(self.keep(thread.construct_with(constructor, &to_java(thread, constructor, arguments)?)?))
        })
    }

    /// Between such stretches, collections go ahead without waiting for this thread.
    fn enter<T>(&self, work: impl FnOnce(&'static Thread) -> T) -> T {
        crash::set_in_host(false);
        self.thread.enter_java();
        let result = self.thread.scope(|| work(self.thread));
        self.thread.leave_java();
        crash::set_in_host(true);
        result
    }

    fn call<T>(&self, work: impl FnOnce(&Thread) -> Result<T>) -> Result<T, Exception> {
        self.enter(|thread| work(thread).map_err(|_| take_exception(thread)))
    }

    fn keep(&self, object: Handle) -> Object<'_> {
        Object { jvm: self, root: Root::new(Some(object.obj())) }
    }

    fn to_rust(&self, method: &Method, result: call::Value) -> Value<'_> {
        match result {
            call::Value::Void => Value::Void,
            call::Value::Int(value) => match method.result() {
                Some(BasicType::Boolean) => Value::Boolean(value != 0),
                Some(BasicType::Byte) => Value::Byte(value as i8),
                Some(BasicType::Char) => Value::Char(value as u16),
                Some(BasicType::Short) => Value::Short(value as i16),
                _ => Value::Int(value),
            },
            call::Value::Long(value) => Value::Long(value),
            call::Value::Float(value) => Value::Float(value),
            call::Value::Double(value) => Value::Double(value),
            call::Value::Ref(None) => Value::Null,
            call::Value::Ref(Some(text)) if text.class().name == "java/lang/String" => {
                Value::String(strings::to_rust(text.obj()))
            }
            call::Value::Ref(Some(object)) => Value::Object(self.keep(object)),
        }
    }
}

/// What a call returned or threw.
pub type Outcome<'vm> = Result<Value<'vm>, Exception>;

impl Drop for Jvm {
    fn drop(&mut self) {
        crash::set_in_host(false);
        self.thread.enter_java();
        launch::shut_down(self.thread);
        self.thread.detach();
        launch::report_exit();
    }
}

impl<'vm> Object<'vm> {
    /// Calls an instance method that the object's class declares or inherits.
    pub fn call(&self, name: &str, descriptor: &str, arguments: &[Value]) -> Outcome<'vm> {
        self.jvm.call(|thread| {
            let method = find_method(thread, self.handle().class(), name, descriptor, false)?;
            let arguments = [vec![self.handle().into()], to_java(thread, method, arguments)?].concat();
            Ok(self.jvm.to_rust(method, thread.call(method, &arguments)?))
        })
    }

    fn handle(&self) -> Handle {
        self.root.handle().expect("the root keeps its object")
    }
}

impl Clone for Object<'_> {
    fn clone(&self) -> Self {
        self.jvm.enter(|_| self.jvm.keep(self.handle()))
    }
}

impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.jvm.enter(|_| values::same(Obj::to_bits(self.root.get()), Obj::to_bits(other.root.get())))
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.jvm.enter(|_| self.handle().class().to_string()))
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        self.jvm.enter(|_| self.root.free());
    }
}

fn create_vm(mut options: Options) -> Result<(), BootError> {
    let chosen = Some(options.java_home.as_path()).filter(|home| !home.as_os_str().is_empty());
    options.java_home = jdk::find(chosen, &|name| env::var_os(name)).map_err(|error| BootError(error.to_string()))?;
    crash::spare_the_host();
    boot::create_vm(options).map_err(BootError)
}

fn load(thread: &Thread, class: &str) -> Result<&'static Class> {
    let loader =
        thread.call_static("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
    Loader::of(loader.handle().map(Handle::obj)).load(thread, &class.replace('.', "/"))
}

fn find_method(
    thread: &Thread,
    class: &'static Class,
    name: &str,
    descriptor: &str,
    is_static: bool,
) -> Result<&'static Method> {
    let method = thread.method(class, name, descriptor)?;
    // Only a signature-polymorphic method is found under another descriptor.
    if name.starts_with('<') || method.descriptor != descriptor || method.is_static() != is_static {
        let kind = if is_static { "a static" } else { "an instance" };
        let message = format!("{method} cannot be called as {kind} method with the descriptor {descriptor}");
        return Err(thread.throw("java/lang/IncompatibleClassChangeError", message));
    }
    Ok(method)
}

/// Does the verifier's work for one call, since the method's code trusts its arguments.
fn to_java(thread: &Thread, method: &'static Method, arguments: &[Value]) -> Result<Vec<call::Value>> {
    let refuse = |problem: String| thread.throw("java/lang/IllegalArgumentException", format!("{method}: {problem}"));
    let parameters = descriptor::parameters(method.descriptor);
    if parameters.clone().count() != arguments.len() {
        return Err(refuse(format!("wrong number of arguments: {}", arguments.len())));
    }
    let convert = |(number, (parameter, argument)): (usize, (&str, &Value))| {
        let mismatch = || refuse(format!("argument {number} is not of type {}", descriptor::external_name(parameter)));
        let checked = |object: Handle| {
            let fits = object.class().is_subtype_of(method.holder().loader.load_type(thread, parameter)?);
            if fits { Ok(object.into()) } else { Err(mismatch()) }
        };
        match (descriptor::basic_type(parameter), argument) {
            (Some(BasicType::Boolean), &Value::Boolean(value)) => Ok(value.into()),
            (Some(BasicType::Byte), &Value::Byte(value)) => Ok(i32::from(value).into()),
            (Some(BasicType::Char), &Value::Char(value)) => Ok(i32::from(value).into()),
            (Some(BasicType::Short), &Value::Short(value)) => Ok(i32::from(value).into()),
            (Some(BasicType::Int), &Value::Int(value)) => Ok(value.into()),
            (Some(BasicType::Long), &Value::Long(value)) => Ok(value.into()),
            (Some(BasicType::Float), &Value::Float(value)) => Ok(call::Value::Float(value)),
            (Some(BasicType::Double), &Value::Double(value)) => Ok(call::Value::Double(value)),
            (Some(BasicType::Ref), Value::Null) => Ok(call::Value::Ref(None)),
            (Some(BasicType::Ref), Value::String(text)) => checked(strings::new(thread, text)?),
            (Some(BasicType::Ref), Value::Object(object)) => checked(object.handle()),
            _ => Err(mismatch()),
        }
    };
    (1..).zip(parameters.zip(arguments)).map(convert).collect()
}

fn take_exception(thread: &Thread) -> Exception {
    let exception = thread.take_exception().expect("a failed call leaves its exception");
    let message = thread.call_method(exception, "getMessage", "()Ljava/lang/String;", &[]).ok();
    thread.set_exception(None);
    let message = message.and_then(call::Value::handle).map(|text| strings::to_rust(text.obj()));
    Exception { class: exception.class().to_string(), message }
}
