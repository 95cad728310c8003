//! Resolves the constant pool (JVMS 5.4.3). Each entry resolves once, to a result or to an error.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use classfile::{AccessFlags, BasicType, ClassFile, Constant, PoolIndex, descriptor};
use jit::abi::{ClassId, MethodId};

use super::access::{self, throw_incompatible};
use super::{Class, Field, Method, constraints, dynamic, method};
use crate::heap::{Obj, Root};
use crate::thread::Thread;
use crate::{Result, Thrown, Value, offset, strings};

/// One word per pool entry, allocated at first use: zero, a result, or a failure.
#[derive(Default)]
pub(super) struct Resolutions(OnceLock<Box<[AtomicU64]>>);

/// With the address of the root that holds the error.
const FAILED: u64 = 1 << 63;

/// A resolved constant.
#[derive(Clone, Copy)]
pub enum Loadable {
    Number(u64),
    Reference(Root),
}

impl Loadable {
    /// As a register holds it.
    pub fn bits(self) -> u64 {
        match self {
            Loadable::Number(bits) => bits,
            Loadable::Reference(root) => Obj::to_bits(root.get()),
        }
    }
}

impl Thread {
    /// Runs `resolve`, which gives a word that is not zero, unless `cell` has an outcome already. All
    /// threads see the first outcome, and a `LinkageError` is thrown again on every later attempt.
    pub fn resolve_once(&self, owner: &Class, cell: &AtomicU64, resolve: impl FnOnce() -> Result<u64>) -> Result<u64> {
        if cell.load(Acquire) == 0 {
            let mut error = None;
            let outcome = self.scope(|| {
                resolve().or_else(|thrown| {
                    let root = owner.storage.keep(Some(self.catch(thrown, "java/lang/LinkageError")?.obj()));
                    error = Some(root);
                    Ok(FAILED | root.address().0 as u64)
                })
            })?;
            if let (Ok(_), Some(error)) =
                (cell.compare_exchange(0, outcome, AcqRel, Acquire), error.and_then(Root::get))
            {
                return Err(self.throw_object(error));
            }
        }
        match cell.load(Acquire) {
            word if word & FAILED == 0 => Ok(word),
            word => Err(self.throw_again(Root::at(word as u32))),
        }
    }

    /// Throws a new error like the one in `first`, so that it has this attempt's stack trace.
    fn throw_again(&self, first: Root) -> Thrown {
        let first = first.handle().expect("a failure keeps its error");
        let message = first.get_ref(offset!("java/lang/Throwable", "detailMessage")).map(strings::to_rust);
        let cause = first.get_ref(offset!("java/lang/Throwable", "cause")).filter(|&cause| cause != first.obj());
        match message.filter(|_| first.class().loader.is_boot()) {
            Some(message) => self.scope(|| self.throw_caused_by(first.class().name, &message, self.nullable(cause))),
            None => self.throw_object(first.obj()),
        }
    }
}

impl Class {
    /// The file of a class or an interface.
    pub fn pool(&self) -> &'static ClassFile {
        self.file().expect("only a class with a file has a constant pool")
    }

    fn resolution(&self, index: PoolIndex) -> &AtomicU64 {
        let cells = self.resolutions.0.get_or_init(|| (0..self.pool().pool_len()).map(|_| AtomicU64::new(0)).collect());
        &cells[usize::from(index.0)]
    }

    /// The class at `index`, if it has been resolved.
    pub fn resolved_class(&self, index: PoolIndex) -> Option<&'static Class> {
        let word = self.resolution(index).load(Acquire);
        (word != 0 && word & FAILED == 0).then(|| Class::from_id(ClassId(word as u32)))
    }

    pub fn resolve_class(&'static self, thread: &Thread, index: PoolIndex) -> Result<&'static Class> {
        let word = thread.resolve_once(self, self.resolution(index), || {
            let name = self.pool().class_name(index);
            let class = if index == self.pool().this_class { self } else { self.loader.load(thread, name)? };
            access::check_class(thread, self, class)?;
            Ok(class.id.0.into())
        })?;
        Ok(Class::from_id(ClassId(word as u32)))
    }

    pub fn resolve_field(&'static self, thread: &Thread, index: PoolIndex) -> Result<&'static Field> {
        let word = thread.resolve_once(self, self.resolution(index), || {
            let member = self.pool().member_ref(index);
            let named = self.resolve_class(thread, member.class)?;
            Ok(std::ptr::from_ref(named.link_field(thread, Some(self), member.name, member.descriptor)?) as u64)
        })?;
        // SAFETY: a field entry resolves only here, to a field of a class that this one keeps loaded.
        Ok(unsafe { &*(word as *const Field) })
    }

    /// Finds a field through this class, and checks that `accessor` may use it.
    pub fn link_field(
        &'static self,
        thread: &Thread,
        accessor: Option<&'static Class>,
        name: &str,
        descriptor: &str,
    ) -> Result<&'static Field> {
        let Some(field) = self.find_field(name, descriptor) else {
            let message =
                format!("Class {self} does not have member field '{} {name}'", descriptor::external_name(descriptor));
            return Err(thread.throw("java/lang/NoSuchFieldError", message));
        };
        if let Some(accessor) = accessor {
            let holder = field.holder();
            access::check_member(thread, accessor, self, (holder, field.flags), || format!("field {holder}.{name}"))?;
            constraints::require_same_types(thread, descriptor, accessor.loader, holder.loader)?;
        }
        Ok(field)
    }

    /// A signature-polymorphic method resolves to its declaration.
    pub fn resolve_method(&'static self, thread: &Thread, index: PoolIndex) -> Result<&'static Method> {
        let word = thread.resolve_once(self, self.resolution(index), || {
            let member = self.pool().member_ref(index);
            let named = self.resolve_class(thread, member.class)?;
            if named.is_interface() != member.is_interface {
                let (found, expected) =
                    if member.is_interface { ("class", "interface") } else { ("interface", "class") };
                return Err(throw_incompatible(thread, format!("Found {found} {named}, but {expected} was expected")));
            }
            Ok(named.link_method(thread, Some(self), member.name, member.descriptor)?.id.0.into())
        })?;
        Ok(Method::from_id(MethodId(word as u32)))
    }

    /// Finds a method through this class, and checks that `accessor` may call it.
    pub fn link_method(
        &'static self,
        thread: &Thread,
        accessor: Option<&'static Class>,
        name: &str,
        descriptor: &str,
    ) -> Result<&'static Method> {
        let Some(method) = dynamic::polymorphic_method(self, name).or_else(|| self.find_method(name, descriptor))
        else {
            return Err(
                thread.throw("java/lang/NoSuchMethodError", format!("'{}'", method::spell(self, name, descriptor)))
            );
        };
        if let Some(accessor) = accessor {
            let holder = method.holder();
            let flags = if self.element().is_some() && name == "clone" { AccessFlags::PUBLIC } else { method.flags };
            access::check_member(thread, accessor, self, (holder, flags), || format!("method '{method}'"))?;
            constraints::require_same_types(thread, method.descriptor, accessor.loader, holder.loader)?;
        }
        Ok(method)
    }

    /// What `ldc` pushes.
    pub fn resolve_constant(&'static self, thread: &Thread, index: PoolIndex) -> Result<Loadable> {
        let (root, ty) = match self.pool().constant(index).expect("the parser checks indexes") {
            Constant::Integer(value) => return Ok(Loadable::Number((value as u32).into())),
            Constant::Float(value) => return Ok(Loadable::Number(value.to_bits().into())),
            Constant::Long(value) => return Ok(Loadable::Number(value as u64)),
            Constant::Double(value) => return Ok(Loadable::Number(value.to_bits())),
            Constant::Class(_) => (Root::at(self.resolve_class(thread, index)?.record().mirror), None),
            Constant::Dynamic { descriptor, .. } => {
                (self.resolve_object(thread, index)?, descriptor::basic_type(descriptor))
            }
            _ => (self.resolve_object(thread, index)?, None),
        };
        Ok(match root.get().filter(|_| ty.is_some_and(|ty| ty != BasicType::Ref)).and_then(Value::unbox) {
            Some((_, number)) => Loadable::Number(number.bits()),
            None => Loadable::Reference(root),
        })
    }

    /// The object for a string, method type, method handle or dynamic constant. Numbers come boxed.
    pub(super) fn resolve_object(&'static self, thread: &Thread, index: PoolIndex) -> Result<Root> {
        let word = thread.resolve_once(self, self.resolution(index), || {
            let object = match self.pool().constant(index).expect("the parser checks indexes") {
                Constant::String(text) => Some(strings::intern_utf16(thread, &self.pool().utf16(text))?),
                Constant::MethodType(descriptor) => Some(dynamic::method_type(thread, self, descriptor)?),
                Constant::MethodHandle { kind, member } => dynamic::method_handle(thread, self, kind, member)?,
                Constant::Dynamic { bootstrap, name, descriptor } => {
                    dynamic::constant(thread, self, bootstrap, name, descriptor)?
                }
                _ => {
                    return Err(thread.throw(
                        "java/lang/ClassFormatError",
                        format!("Constant {} of {self} cannot be loaded", index.0),
                    ));
                }
            };
            Ok(self.storage.keep(object.map(|object| object.obj())).address().0 as u64)
        })?;
        Ok(Root::at(word as u32))
    }
}
