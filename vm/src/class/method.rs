//! Methods.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use classfile::{AccessFlags, BasicType, Bci, Member, descriptor};
use jit::abi::{ClassId, MethodId, MethodRecord};

use super::signature::Spelling;
use super::storage::Lifespan;
use super::{Class, Dispatch, Signature};
use crate::interpreter::{Code, Op};
use crate::routines::Routine;
use crate::thread::Thread;
use crate::{Result, tier2};

/// The method-handle primitives. They have no frame: each picks a method and passes its arguments on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linker {
    /// Goes to the lambda form of its receiver, a method handle.
    InvokeBasic,
    /// These go to the `MemberName` that is their last argument, which they drop.
    Static,
    Special,
    Virtual,
    Interface,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    Bytecode,
    Native,
    Abstract,
    Linker(Linker),
    /// Stands in a dispatch table for default methods of which none is the most specific.
    ConflictingDefaults,
    /// Stands in an interface table for an implementation that is not public.
    Inaccessible,
}

bitflags::bitflags! {
    /// The JDK's internal annotations, which count only in its own classes.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Annotations: u8 {
        const CALLER_SENSITIVE = 1;
        const HIDDEN = 1 << 1;
        const FORCE_INLINE = 1 << 2;
        const DONT_INLINE = 1 << 3;
        const LAMBDA_FORM = 1 << 4;
        const SCOPED = 1 << 5;
    }
}

#[repr(C)]
pub struct Method {
    /// The first op, if an interpreted caller may go straight there: the method has run before and has
    /// no compiled code. Otherwise null.
    pub interpreter_entry: AtomicPtr<Op>,
    /// Interpreted calls. Racing threads may lose some, here and in every other profile.
    pub calls: AtomicU32,
    /// Bit `n` is set once argument `n` has been zero or null. Later arguments share the top bit.
    pub null_arguments: AtomicU32,
    pub id: MethodId,
    pub(super) holder: ClassId,
    pub name: &'static str,
    pub descriptor: &'static str,
    pub signature: Signature,
    pub flags: AccessFlags,
    pub body: Body,
    annotations: OnceLock<Annotations>,
    /// How a call that names this method finds the one to run.
    pub dispatch: Dispatch,
    /// `None` for a method that the VM made up.
    pub member: Option<&'static Member>,
    /// What a native method is bound to. The natives give it meaning; zero until then.
    pub binding: AtomicUsize,
    pub routine: Option<&'static Routine>,
    result: Option<BasicType>,
    pub tier2: tier2::MethodState,
    pub(crate) code: OnceLock<Box<Code>>,
    parameters: OnceLock<Box<[BasicType]>>,
}

impl Method {
    pub(super) fn new(
        thread: &Thread,
        holder: &Class,
        (name, descriptor): Spelling<'static>,
        flags: AccessFlags,
    ) -> Result<Self> {
        let body = match flags {
            _ if flags.contains(AccessFlags::NATIVE) => Body::Native,
            _ if flags.contains(AccessFlags::ABSTRACT) => Body::Abstract,
            _ => Body::Bytecode,
        };
        Ok(Method {
            interpreter_entry: AtomicPtr::default(),
            calls: AtomicU32::new(0),
            null_arguments: AtomicU32::new(0),
            id: MethodId(holder.storage.allocate(thread, size_of::<MethodRecord>())?.0 as u32),
            holder: holder.id,
            name,
            descriptor,
            signature: Signature::acquire((name, descriptor), holder.storage.lifespan == Lifespan::Process),
            flags,
            body,
            dispatch: Dispatch::Direct,
            member: None,
            binding: AtomicUsize::new(0),
            routine: None,
            result: descriptor::basic_type(descriptor::result(descriptor)),
            tier2: tier2::MethodState::default(),
            code: OnceLock::new(),
            parameters: OnceLock::new(),
            annotations: OnceLock::new(),
        })
    }

    /// A method that no class file declares.
    pub(super) fn synthetic(
        thread: &Thread,
        holder: &Class,
        spelling: Spelling<'static>,
        flags: AccessFlags,
        body: Body,
    ) -> Result<&'static Method> {
        let mut method = Box::new(Method::new(thread, holder, spelling, flags)?);
        method.body = body;
        let method = holder.storage.own(method);
        method.publish();
        Ok(method)
    }

    /// Points the record at the method, which has reached its final address.
    pub(super) fn publish(&self) {
        self.record().method.store(std::ptr::from_ref(self) as usize, Relaxed);
        self.record().dispatched.store(self.id.0, Relaxed);
        self.record().entry.store(tier2::interpreter_adapter(), Relaxed);
    }

    #[inline(always)]
    pub fn record_of(id: MethodId) -> &'static MethodRecord {
        // SAFETY: an id is the address of a record, for which zeroes are valid, and lasts as long as its class.
        unsafe { &*(id.0 as usize as *const MethodRecord) }
    }

    pub fn record(&self) -> &'static MethodRecord {
        Self::record_of(self.id)
    }

    #[inline(always)]
    pub fn from_id(id: MethodId) -> &'static Method {
        // SAFETY: `publish` set the pointer before the id could be seen, and ids do not outlive their class.
        unsafe { &*(Self::record_of(id).method.load(Acquire) as *const Method) }
    }

    pub fn holder(&self) -> &'static Class {
        Class::from_id(self.holder)
    }

    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    pub fn is_private(&self) -> bool {
        self.flags.contains(AccessFlags::PRIVATE)
    }

    pub fn is_constructor(&self) -> bool {
        self.name == "<init>"
    }

    /// One per argument, the receiver first.
    #[inline]
    pub fn parameters(&self) -> &[BasicType] {
        self.parameters.get_or_init(|| {
            let declared = descriptor::parameters(self.descriptor).filter_map(descriptor::basic_type);
            (!self.is_static()).then_some(BasicType::Ref).into_iter().chain(declared).collect()
        })
    }

    /// `None` for `void`.
    pub fn result(&self) -> Option<BasicType> {
        self.result
    }

    pub fn bytecode(&self) -> Option<classfile::Code<'static>> {
        self.holder().file()?.code(self.member?)
    }

    pub fn line_at(&self, bci: Bci) -> Option<u16> {
        self.bytecode()?.line_at(bci)
    }

    pub fn annotations(&self) -> Annotations {
        let of_type = |descriptor| match descriptor {
            "Ljdk/internal/reflect/CallerSensitive;" => Annotations::CALLER_SENSITIVE,
            "Ljdk/internal/vm/annotation/Hidden;" => Annotations::HIDDEN,
            "Ljdk/internal/vm/annotation/ForceInline;" => Annotations::FORCE_INLINE,
            "Ljdk/internal/vm/annotation/DontInline;" => Annotations::DONT_INLINE,
            "Ljava/lang/invoke/LambdaForm$Compiled;" => Annotations::LAMBDA_FORM | Annotations::HIDDEN,
            "Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => Annotations::SCOPED,
            _ => Annotations::empty(),
        };
        *self.annotations.get_or_init(|| match self.holder().file().zip(self.member) {
            Some((file, member)) if self.holder().loader.is_privileged() => {
                file.annotation_types(&member.attributes).map(of_type).collect()
            }
            _ => Annotations::empty(),
        })
    }

    /// Whether the method only passes on a call for reflection or a method handle.
    pub fn is_reflective(&self) -> bool {
        let holder = self.holder();
        holder.loader.is_boot()
            && (self.annotations().contains(Annotations::LAMBDA_FORM)
                || holder.name == "java/lang/reflect/Method" && self.name == "invoke"
                || holder.ancestry().any(|class| class.name == "jdk/internal/reflect/MethodAccessorImpl"))
    }

    /// Whether stack traces leave the method out.
    pub fn is_hidden(&self) -> bool {
        self.holder().is_hidden || self.annotations().contains(Annotations::HIDDEN)
    }
}

impl Drop for Method {
    fn drop(&mut self) {
        self.signature.release();
    }
}

/// A method as linkage errors spell it: `void p.C.name(int, java.lang.String)`.
pub fn spell(holder: &Class, name: &str, descriptor: &str) -> String {
    let parameters: Vec<_> = descriptor::parameters(descriptor).map(descriptor::external_name).collect();
    format!("{} {holder}.{name}({})", descriptor::external_name(descriptor::result(descriptor)), parameters.join(", "))
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&spell(self.holder(), self.name, self.descriptor))
    }
}
