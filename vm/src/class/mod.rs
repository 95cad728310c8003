//! Classes: loading, layout, linking, initialization and resolution.

pub mod access;
mod array;
pub mod built_in;
mod constraints;
pub mod define;
mod dispatch;
pub mod dynamic;
mod field;
pub mod image;
mod initialize;
pub mod layout;
mod layout_log;
pub mod loader;
pub mod lookup;
mod method;
mod mirror;
pub mod module;
mod on_disk;
pub mod opt_in;
pub mod preload;
pub mod record;
mod resolve;
mod signature;
mod storage;
pub mod unloading;
mod verify;

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use classfile::{AccessFlags, BasicType, ClassFile};
use jit::abi::{ClassFlags, ClassId, ClassRecord, FlatSlot};
use parking_lot::Mutex;

pub use self::dispatch::Dispatch;
pub use self::field::Field;
use self::initialize::Initialization;
use self::layout::ValueLayout;
use self::loader::Loader;
pub use self::method::{Annotations, Body, Linker, Method, spell};
use self::module::{Module, Package};
pub use self::resolve::Loadable;
use self::resolve::Resolutions;
pub use self::signature::Signature;
use self::storage::Storage;
use self::unloading::Unit;
use crate::heap::references::Strength;
use crate::heap::{Handle, Root};

#[derive(Clone, Copy)]
pub enum Shape {
    /// A class or an interface.
    Instance(&'static ClassFile),
    Array {
        element: &'static Class,
        /// How each element lies within its stride, if the elements are flat.
        flat: Option<FlatSlot>,
    },
    /// `None` is `void`.
    Primitive(Option<BasicType>),
}

pub struct Class {
    pub id: ClassId,
    /// As class files spell it: `java/lang/String`, `[I`, `int`. A hidden class has a `+0x...` suffix.
    pub name: &'static str,
    pub loader: &'static Loader,
    /// `None` in an unnamed module.
    pub package: Option<&'static Package>,
    pub flags: AccessFlags,
    pub is_hidden: bool,
    /// `None` if it is never unloaded.
    unit: Option<&'static Unit>,
    /// The JDK's own classes are not verified.
    is_trusted: bool,
    pub shape: Shape,
    /// `Object` for an interface or an array.
    pub superclass: Option<&'static Class>,
    pub interfaces: Box<[&'static Class]>,
    /// Every class and interface that this one can be assigned to, but for itself.
    pub supertypes: Box<[&'static Class]>,
    /// Those of the class file in its order, then any that the VM adds.
    pub fields: Box<[Field]>,
    pub methods: &'static [Method],
    /// The slots that the collector follows: of an instance, or of one element of a flat array.
    pub reference_offsets: Box<[u32]>,
    /// The flat fields of an instance, inherited ones included.
    pub flat_fields: Box<[FlatSlot]>,
    pub has_null_restricted_fields: bool,
    /// A value class, concrete or abstract.
    pub is_value: bool,
    /// What the subclasses of an abstract value class inherit.
    partial_value: Option<ValueLayout>,
    /// Set for a concrete value class.
    pub value: Option<ValueLayout>,
    pub strength: Option<Strength>,
    /// The linked classes and interfaces that name this one as a direct supertype.
    pub subtypes: Mutex<Vec<&'static Class>>,
    /// Where the last instance field ends.
    fields_end: u32,
    vtable: Box<[&'static Method]>,
    /// Indexes into `methods`, sorted.
    by_signature: Box<[(Signature, u16)]>,
    /// For an array of another layout than the usual one, the class that programs see.
    layout_of: Option<&'static Class>,
    array: OnceLock<&'static Class>,
    null_restricted_array: OnceLock<&'static Class>,
    unflattened_array: OnceLock<&'static Class>,
    nest_host: OnceLock<&'static Class>,
    initialization: Initialization,
    resolutions: Resolutions,
    pub storage: Storage,
}

static LOADED: Mutex<Vec<&'static Class>> = Mutex::new(Vec::new());

impl Class {
    /// A class with no record, supertypes or members, for the other constructors to build on.
    fn bare(
        name: &'static str,
        loader: &'static Loader,
        unit: Option<&'static Unit>,
        storage: Storage,
        shape: Shape,
    ) -> Class {
        Class {
            id: ClassId(0),
            name,
            loader,
            package: None,
            flags: AccessFlags::PUBLIC | AccessFlags::FINAL | AccessFlags::ABSTRACT,
            is_hidden: false,
            unit,
            is_trusted: true,
            shape,
            superclass: None,
            interfaces: Box::default(),
            supertypes: Box::default(),
            fields: Box::default(),
            methods: &[],
            reference_offsets: Box::default(),
            flat_fields: Box::default(),
            has_null_restricted_fields: false,
            is_value: false,
            partial_value: None,
            value: None,
            strength: None,
            subtypes: Mutex::default(),
            fields_end: 0,
            vtable: Box::default(),
            by_signature: Box::default(),
            layout_of: None,
            array: OnceLock::new(),
            null_restricted_array: OnceLock::new(),
            unflattened_array: OnceLock::new(),
            nest_host: OnceLock::new(),
            initialization: Initialization::new(!matches!(shape, Shape::Instance(_))),
            resolutions: Resolutions::default(),
            storage,
        }
    }

    /// Gives the class its final address, which its record points to.
    fn publish(self) -> &'static Class {
        let class = match self.unit {
            Some(unit) => unit.adopt(self),
            None => Box::leak(Box::new(self)),
        };
        class.record().class.store(std::ptr::from_ref(class) as usize, Relaxed);
        LOADED.lock().push(class);
        crate::profiler::class_loaded(class);
        class
    }

    /// Oldest first. Those that can be unloaded are good until the next safepoint.
    pub fn all() -> Vec<&'static Class> {
        LOADED.lock().clone()
    }

    /// Neither the JDK's nor generated by it.
    pub fn is_the_programs(&self) -> bool {
        !self.is_trusted && !self.is_hidden
    }

    #[inline(always)]
    pub fn from_id(id: ClassId) -> &'static Class {
        // SAFETY: `publish` set the pointer before the id could be seen, and ids do not outlive their class.
        unsafe { &*(record::of(id).class.load(Relaxed) as *const Class) }
    }

    #[inline(always)]
    pub fn record(&self) -> &'static ClassRecord {
        record::of(self.id)
    }

    /// The class that programs see. It differs only for a null-restricted or unflattened array.
    pub fn canonical(&'static self) -> &'static Class {
        self.layout_of.unwrap_or(self)
    }

    pub fn mirror(&self) -> Handle {
        Root::at(self.record().mirror).handle().expect("mirrors exist once java.lang.Class is loaded")
    }

    pub fn file(&self) -> Option<&'static ClassFile> {
        if let Shape::Instance(file) = self.shape { Some(file) } else { None }
    }

    pub fn element(&self) -> Option<&'static Class> {
        if let Shape::Array { element, .. } = self.shape { Some(element) } else { None }
    }

    pub fn flat_element(&self) -> Option<FlatSlot> {
        if let Shape::Array { flat, .. } = self.shape { flat } else { None }
    }

    /// The offsets in an instance of the null markers of its flat fields, and of theirs.
    pub fn null_markers(&self) -> smallvec::SmallVec<u32, 4> {
        let of_field = |slot: &FlatSlot| {
            let (payload, nested) = (slot.payload, Class::from_id(slot.class).null_markers());
            nested.into_iter().map(move |offset| payload + offset - jit::abi::HEADER_SIZE).chain(slot.marker)
        };
        self.flat_fields.iter().flat_map(of_field).collect()
    }

    /// The class itself, or what an array of any rank finally holds.
    pub fn innermost(&'static self) -> &'static Class {
        self.element().map_or(self, Class::innermost)
    }

    /// How a variable of this type is stored. `None` for `void`.
    pub fn basic_type(&self) -> Option<BasicType> {
        if let Shape::Primitive(ty) = self.shape { ty } else { Some(BasicType::Ref) }
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self.shape, Shape::Primitive(_))
    }

    pub fn is_interface(&self) -> bool {
        self.flags.contains(AccessFlags::INTERFACE)
    }

    pub fn is_instantiable(&self) -> bool {
        !self.flags.intersects(AccessFlags::INTERFACE | AccessFlags::ABSTRACT)
    }

    pub fn has(&self, flags: ClassFlags) -> bool {
        self.record().flags.intersects(flags)
    }

    pub fn is_subtype_of(&self, other: &Class) -> bool {
        record::find_supertype(self.id, other.id).is_some()
    }

    /// The class, then its superclasses up to `Object`.
    pub fn ancestry(&'static self) -> impl Iterator<Item = &'static Class> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    pub fn module(&self) -> &'static Module {
        self.package.map_or(&self.loader.unnamed_module, |package| package.module)
    }

    pub fn package_name(&self) -> &'static str {
        package_of(self.name)
    }

    pub fn is_in_package_of(&self, other: &Class) -> bool {
        self.loader == other.loader && self.package_name() == other.package_name()
    }

    pub fn descriptor(&self) -> String {
        match self.shape {
            Shape::Instance(_) => format!("L{};", self.name),
            Shape::Array { .. } => self.name.into(),
            Shape::Primitive(ty) => array::primitive_descriptor(ty).into(),
        }
    }

    pub fn declared_field(&'static self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn declared_method(&self, signature: Signature) -> Option<&'static Method> {
        let position = self.by_signature.binary_search_by_key(&signature, |entry| entry.0).ok()?;
        Some(&self.methods[usize::from(self.by_signature[position].1)])
    }
}

pub fn package_of(class_name: &str) -> &str {
    class_name.rsplit_once('/').map_or("", |(package, _)| package)
}

/// There is one of each.
macro_rules! compared_by_address {
    ($($ty:ty),*) => {$(
        impl PartialEq for $ty {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $ty {}

        impl std::hash::Hash for $ty {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state);
            }
        }
    )*};
}
compared_by_address!(Class, Field, Method, Loader, Module);

/// As `Class.getName` gives it.
impl fmt::Display for Class {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let is_hidden = self.is_hidden || self.element().is_some_and(|element| element.innermost().is_hidden);
        match self.name.rsplit_once('+').filter(|_| is_hidden) {
            Some((name, suffix)) => write!(out, "{}/{suffix}", name.replace('/', ".")),
            None => out.write_str(&self.name.replace('/', ".")),
        }
    }
}
