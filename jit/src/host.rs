//! Everything that the compiler knows of the VM, as one trait.
//!
//! Some answers hold only until more of the program is loaded. The host notes each such answer as an
//! assumption of the compilation, and discards the code when it stops being true.

use std::rc::Rc;

use classfile::{BasicType, Decoded, Liveness, Pc};
use report::DeoptReason;
use smallvec::SmallVec;

use crate::abi::{ClassFlags, ClassId, FlatSlot, Leaf, MethodId};
use crate::convention::Convention;

/// An instruction of a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub method: MethodId,
    pub pc: Pc,
}

/// The address of the root that holds a constant. One object has one id within a compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    /// A number, or null.
    Bits(u64),
    Object(ObjectId),
}

/// The type in a descriptor. `class` is `None` unless it is loaded and the verifier vouches for it, which it does
/// not for interfaces or arrays of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Declared {
    pub ty: BasicType,
    pub class: Option<ClassId>,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MethodFlags: u8 {
        const STATIC = 1;
        const CONSTRUCTOR = 1 << 1;
        const FORCE_INLINE = 1 << 2;
        const DONT_INLINE = 1 << 3;
        /// Shared by unrelated method handles, so its profile says nothing of any one of them.
        const LAMBDA_FORM = 1 << 4;
        /// Defined by the boot loader, so its name identifies an intrinsic.
        const LIBRARY = 1 << 5;
        /// Only passes on a call, so it is never the caller that a caller-sensitive method sees.
        const REFLECTIVE = 1 << 6;
    }
}

#[derive(Clone, Debug)]
pub struct MethodInfo {
    pub id: MethodId,
    pub holder: ClassId,
    pub name: &'static str,
    pub descriptor: &'static str,
    /// The receiver first.
    pub parameters: Vec<Declared>,
    pub result: Option<Declared>,
    pub flags: MethodFlags,
    pub routine: Option<Routine>,
}

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub decoded: &'a Decoded,
    pub liveness: &'a Liveness,
    /// The length of the bytecode.
    pub bytecodes: u32,
}

#[derive(Clone, Debug)]
pub struct ClassInfo {
    /// With dots, as in `java.lang.Object`.
    pub name: String,
    pub flags: ClassFlags,
    pub is_interface: bool,
    /// No other record is a subtype of this one. Never so for an array class that has several layouts.
    pub is_final: bool,
    /// A value could be an instance: this is `Object`, an interface or a value class, abstract or not.
    pub admits_values: bool,
    /// Its place in every subclass's display, if it has one.
    pub display_depth: Option<u32>,
    /// The size of an instance, or the distance between elements.
    pub size: u32,
    pub element: Option<Declared>,
    /// How a flat array holds each element.
    pub flat_element: Option<FlatSlot>,
    /// The payload of a concrete value class.
    pub leaves: Option<Vec<Leaf>>,
    /// The indexes of the leaves that are the null markers of nested values.
    pub markers: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutability {
    Mutable,
    Volatile,
    /// The target of a call site, which the VM is told of when it changes.
    Watched,
    /// Set by a constructor or initializer, and beyond the reach of reflection.
    Final,
    /// Changes at most once, from its default; so do the elements of this many array dimensions below it.
    Stable {
        dimensions: u8,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub holder: ClassId,
    pub declared: Declared,
    /// From the start of the object; for a static, its address.
    pub offset: u32,
    pub mutability: Mutability,
    pub null_restricted: bool,
    /// With offsets from the start of the object.
    pub flat: Option<FlatSlot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    Direct,
    Virtual { slot: u32 },
    Interface { interface: ClassId, slot: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Method(MethodId, Dispatch),
    /// Calls the lambda form of the receiver.
    InvokeBasic,
    /// Calls the member that the last argument names, with the others.
    LinkTo {
        has_receiver: bool,
        dispatches: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub callee: Callee,
    /// An extra last argument.
    pub appendix: Option<ObjectId>,
}

/// What the interpreter saw at one instruction.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// A null was loaded, cast or returned to here; or a flat value was loaded with a null flat inside it.
    pub null_seen: bool,
    pub has_thrown: bool,
    /// Receivers, operands of type tests or arrays, with their counts, commonest first.
    pub classes: SmallVec<(ClassId, u32), 4>,
    /// The count of those that did not fit in `classes`.
    pub other_classes: u32,
}

/// Who may use plain moves on the wide flat values of a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Unclaimed,
    /// The thread with this `thin_lock`. An assumption.
    Thread(u32),
    Shared,
}

/// Classes that the compiler must name by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownClass {
    Object,
    Class,
    Thread,
    PrimitiveArray(BasicType),
}

/// A C function that neither stops at a safepoint nor throws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LeafFunction {
    /// `(f32, f32) -> f32`
    FloatRemainder,
    /// `(f64, f64) -> f64`
    DoubleRemainder,

    /// `(member, receiver to dispatch on or null) -> MethodId`, or 0 if the call must fail.
    MemberTarget,
    /// `(source, i32, target, i32, length) -> i32`: does `System.arraycopy` and gives 1, or leaves it to be done and gives
    /// 0 if the copy could fail or needs to allocate.
    TryArrayCopy,
    /// `(address, address, bytes)`, which may overlap and keeps aligned elements whole.
    MoveBytes,
    Routine(Routine),
}

/// A function of the host's that can stand in for a method.
///
/// It takes up to six arguments as 64-bit words, a `double` by its bits, and gives one. It may decline, having
/// changed nothing, unless the result is a `long` or a `double`: by giving null for a reference, and otherwise
/// [`ROUTINE_DECLINED`]. Compiled code cannot pass a `float`, so a method that has one must also be an intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Routine {
    pub address: usize,
    pub effect: Effect,
}

pub const ROUTINE_DECLINED: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// The result depends on the arguments alone.
    Pure,
    /// Changes nothing that the program can already see.
    Reads,
    Writes,
}

/// Code that the host has placed for compiled methods to call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entries {
    pub helper: u32,
    pub deoptimize: u32,
    pub lock: u32,
    pub unlock: u32,
}

pub trait Host {
    fn entries(&self) -> Entries;
    fn leaf_function(&self, function: LeafFunction) -> usize;

    fn method(&self, method: MethodId) -> Rc<MethodInfo>;
    /// `None` for a native or abstract method, or one that has never run.
    fn body(&self, method: MethodId) -> Option<Body<'_>>;
    fn line(&self, site: Site) -> Option<u32>;
    /// The size of the method's current machine code, if it has any.
    fn compiled_size(&self, method: MethodId) -> Option<u32>;
    /// The record whose entry runs `method` under `convention`.
    fn version(&self, method: MethodId, convention: &Convention) -> MethodId;

    /// Whether `class` stays loaded for as long as `method` does; with no method, for good.
    fn outlasts(&self, class: ClassId, method: Option<MethodId>) -> bool;
    /// The number, never 0, by which machine code knows `convention`.
    fn convention_number(&self, convention: &Convention) -> u32;

    fn class(&self, class: ClassId) -> Rc<ClassInfo>;
    fn known_class(&self, class: KnownClass) -> ClassId;
    /// A class of the boot loader, by its internal name, if it is loaded.
    fn library_class(&self, name: &str) -> Option<ClassId>;
    /// A field that such a class declares, or that the VM has added to it.
    fn library_field(&self, class: &str, name: &str) -> Option<Field>;
    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool;
    fn is_initialized(&self, class: ClassId) -> bool;
    /// Whether `Unsafe.allocateInstance` does no more than `new`.
    fn can_allocate_bare(&self, class: ClassId) -> bool;
    fn mirror(&self, class: ClassId) -> ObjectId;
    /// The method that a receiver of exactly this class runs, unless the call fails.
    fn select(&self, receiver: ClassId, method: MethodId) -> Option<MethodId>;

    /// What the instruction names, once the interpreter has resolved it. For `NewReferenceArray` the class is
    /// the array's.
    fn class_at(&self, site: Site) -> Option<ClassId>;
    fn field_at(&self, site: Site) -> Option<Field>;
    fn constant_at(&self, site: Site) -> Option<Constant>;
    fn call_at(&self, site: Site) -> Option<CallSite>;
    /// The class that one of the method's handlers catches, if it is loaded.
    fn caught_class(&self, method: MethodId, class: classfile::PoolIndex) -> Option<ClassId>;

    /// Whether the program has started threads. Only speed may depend on it.
    fn is_concurrent(&self) -> bool;
    fn profile(&self, site: Site) -> Profile;
    /// Taken and not taken; for a switch, each case and then the default.
    fn branch_counts(&self, site: Site) -> SmallVec<u32, 2>;
    fn parameter_null_seen(&self, method: MethodId, parameter: usize) -> bool;
    /// How often compiled code has lost this bet here.
    fn failures(&self, site: Site, reason: DeoptReason) -> u32;

    /// Whether the user wants the code to deoptimize on reaching this instruction.
    fn forces_deoptimization(&self, _: Site) -> bool {
        false
    }

    fn class_of(&self, object: ObjectId) -> ClassId;
    /// What `object` now holds at `offset`; with no object, what the address `offset` holds. `None` if
    /// it has no such part, as happens in code that is about to be found dead.
    fn read(&self, object: Option<ObjectId>, offset: u32, ty: BasicType) -> Option<Constant>;
    /// The class that a `java.lang.Class` stands for, unless that is primitive.
    fn class_of_mirror(&self, mirror: ObjectId) -> Option<ClassId>;
    /// The class of new arrays of the type that a `java.lang.Class` stands for, if that is loaded.
    fn array_of_mirror(&self, mirror: ObjectId) -> Option<ClassId>;
    /// The offsets that lead from a method handle to its form, to that form's member, and to the member's `MethodId`.
    fn path_to_handle_target(&self) -> [u32; 3];
    fn handle_target(&self, handle: ObjectId) -> Option<MethodId>;
    fn member_target(&self, member: ObjectId) -> Option<(MethodId, Dispatch)>;
    /// The instance field at `offset`, as `Unsafe` counts.
    fn field_by_offset(&self, class: ClassId, offset: u32) -> Option<Field>;

    /// The method that every loaded subtype of `bound` runs for this call, if there is just one. An assumption.
    fn assume_only_target(&self, bound: ClassId, method: MethodId) -> Option<MethodId>;
    /// The present target of a call site, unless it keeps changing. An assumption.
    fn assume_target(&self, site: ObjectId) -> Option<ObjectId>;
    /// Whether no value class is loaded. An assumption if so.
    fn assume_no_values(&self) -> bool;
    fn assume_owner(&self, class: ClassId) -> Ownership;
}
