//! Calling Java from Rust, with references in handles.

use classfile::{BasicType, Kind};
use smallvec::SmallVec;

use crate::Result;
use crate::class::{Class, Method};
use crate::heap::{Handle, Obj};
use crate::thread::Thread;

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    /// Also a `boolean`, `byte`, `char` or `short`.
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Ref(Option<Handle>),
}

macro_rules! conversions {
    ($($name:ident: $ty:ty => $value:expr),*) => {$(
        impl From<$ty> for Value {
            fn from($name: $ty) -> Value {
                $value
            }
        }
    )*};
}
conversions!(
    it: bool => Value::Int(it.into()),
    it: i32 => Value::Int(it),
    it: i64 => Value::Long(it),
    it: Handle => Value::Ref(Some(it)),
    it: Option<Handle> => Value::Ref(it),
    it: &Class => Value::Ref(Some(it.mirror()))
);

const BOXES: [(BasicType, &str); 8] = [
    (BasicType::Boolean, "java/lang/Boolean"),
    (BasicType::Byte, "java/lang/Byte"),
    (BasicType::Char, "java/lang/Character"),
    (BasicType::Short, "java/lang/Short"),
    (BasicType::Int, "java/lang/Integer"),
    (BasicType::Long, "java/lang/Long"),
    (BasicType::Float, "java/lang/Float"),
    (BasicType::Double, "java/lang/Double"),
];

impl Value {
    /// As a register holds it, so good until the next safepoint.
    pub fn bits(self) -> u64 {
        match self {
            Value::Void => 0,
            Value::Int(value) => (value as u32).into(),
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            Value::Ref(handle) => Obj::to_bits(handle.map(Handle::obj)),
        }
    }

    pub fn from_bits(thread: &Thread, ty: Option<BasicType>, bits: u64) -> Value {
        match ty.map(BasicType::kind) {
            None => Value::Void,
            Some(Kind::Ref) => Value::Ref(thread.nullable(Obj::from_bits(bits))),
            Some(kind) => Value::number(kind, bits),
        }
    }

    fn number(kind: Kind, bits: u64) -> Value {
        match kind {
            Kind::Int => Value::Int(bits as i32),
            Kind::Float => Value::Float(f32::from_bits(bits as u32)),
            Kind::Double => Value::Double(f64::from_bits(bits)),
            Kind::Long | Kind::Ref => Value::Long(bits as i64),
        }
    }

    /// `None` for null, and for what is not a reference.
    pub fn handle(self) -> Option<Handle> {
        if let Value::Ref(handle) = self { handle } else { None }
    }

    /// A new box for a number of type `ty`. A reference is its own box, and `void` is null.
    pub fn boxed(self, thread: &Thread, ty: BasicType) -> Result<Option<Handle>> {
        let Some((_, name)) = BOXES.iter().find(|entry| entry.0 == ty) else { return Ok(self.handle()) };
        let class = thread.initialized_class(name)?;
        let object = thread.allocate_instance(class)?;
        object.at(box_offset(class)).store_bits(ty, self.bits());
        Ok(Some(thread.handle(object)))
    }

    /// `None` if the object is not a box.
    pub fn unbox(object: Obj) -> Option<(BasicType, Value)> {
        let class = object.class();
        let &(ty, _) = BOXES.iter().find(|entry| entry.1 == class.name)?;
        Some((ty, Value::number(ty.kind(), object.at(box_offset(class)).load_bits(ty))))
    }
}

fn box_offset(class: &'static Class) -> u32 {
    class.declared_field("value").expect("a box has a value").offset
}

impl Thread {
    /// Finds a method that `class` declares or inherits.
    pub fn method(&self, class: &'static Class, name: &str, descriptor: &str) -> Result<&'static Method> {
        class.link_method(self, None, name, descriptor)
    }

    /// Runs exactly `method`. The arguments, the receiver first, have its parameters' types.
    pub fn call(&self, method: &'static Method, arguments: &[Value]) -> Result<Value> {
        debug_assert_eq!(arguments.len(), method.parameters().len(), "arguments of {method}");
        let bits: SmallVec<u64, 8> = arguments.iter().map(|argument| argument.bits()).collect();
        let result = self.invoke(method, &bits)?;
        Ok(Value::from_bits(self, method.result(), result))
    }

    /// The receiver's override of `method`.
    pub fn select(&self, method: &'static Method, receiver: Option<Obj>) -> Result<&'static Method> {
        let receiver = receiver.ok_or_else(|| self.throw_null_pointer())?;
        method.select(receiver.class_id()).ok_or_else(|| self.throw_not_implemented(receiver, method.holder()))
    }

    pub fn call_method(&self, receiver: Handle, name: &str, descriptor: &str, arguments: &[Value]) -> Result<Value> {
        self.call(self.method(receiver.class(), name, descriptor)?, &[&[receiver.into()], arguments].concat())
    }

    /// Calls a static method of a boot class.
    pub fn call_static(&self, class: &str, name: &str, descriptor: &str, arguments: &[Value]) -> Result<Value> {
        self.call(self.method(self.initialized_class(class)?, name, descriptor)?, arguments)
    }

    /// What `new` does: an instance that no constructor has run on.
    pub fn instantiate(&self, class: &'static Class) -> Result<Obj> {
        if !class.is_instantiable() {
            return Err(self.throw("java/lang/InstantiationError", class.to_string()));
        }
        class.initialize(self)?;
        let mut object = self.allocate_instance(class)?;
        if class.has(jit::abi::ClassFlags::FINALIZABLE) {
            // The finalizer sees the object even if its constructor throws.
            object = crate::values::fill_null_restricted(self, object)?;
        }
        self.register_finalizer(object)
    }

    /// Gives the object back, since it may have moved.
    pub fn register_finalizer(&self, object: Obj) -> Result<Obj> {
        if !object.has(jit::abi::ClassFlags::FINALIZABLE) {
            return Ok(object);
        }
        self.scope(|| {
            let object = self.handle(object);

            self.call_static("java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V", &[object.into()])?;
            Ok(object.obj())
        })
    }

    /// Constructs an instance of a boot class.
    pub fn construct(&self, class: &str, descriptor: &str, arguments: &[Value]) -> Result<Handle> {
        let class = self.boot_class(class)?;
        self.construct_with(self.method(class, "<init>", descriptor)?, arguments)
    }

    pub fn construct_with(&self, constructor: &'static Method, arguments: &[Value]) -> Result<Handle> {
        let object = self.handle(self.instantiate(constructor.holder())?);
        self.call(constructor, &[&[object.into()], arguments].concat())?;
        Ok(object)
    }
}
