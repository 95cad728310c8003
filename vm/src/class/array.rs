//! Array classes and primitive types, which have no class file.

use std::sync::OnceLock;

use classfile::{AccessFlags, BasicType};
use jit::abi::{ClassFlags, size_of_type};

use super::loader::Loader;
use super::storage::{Lifespan, Storage};
use super::{Class, Shape, define, layout, record};
use crate::thread::Thread;
use crate::{Result, boot_class};

const PRIMITIVES: [(Option<BasicType>, &str, &str); 9] = [
    (Some(BasicType::Boolean), "boolean", "Z"),
    (Some(BasicType::Byte), "byte", "B"),
    (Some(BasicType::Char), "char", "C"),
    (Some(BasicType::Short), "short", "S"),
    (Some(BasicType::Int), "int", "I"),
    (Some(BasicType::Long), "long", "J"),
    (Some(BasicType::Float), "float", "F"),
    (Some(BasicType::Double), "double", "D"),
    (None, "void", "V"),
];
pub(super) const MOST_DIMENSIONS: usize = 255;

/// Each layout of an array of values has a class of its own, and programs see only the usual one.
#[derive(Clone, Copy, PartialEq)]
enum ArrayLayout {
    Usual,
    NullRestricted,
    Unflattened,
}

static PRIMITIVE_CLASSES: OnceLock<Vec<&'static Class>> = OnceLock::new();

fn primitive_index(ty: Option<BasicType>) -> usize {
    PRIMITIVES.iter().position(|primitive| primitive.0 == ty).expect("a reference is not a primitive")
}

pub(super) fn primitive_descriptor(ty: Option<BasicType>) -> &'static str {
    PRIMITIVES[primitive_index(ty)].2
}

impl Class {
    /// Makes the primitive types and their arrays.
    pub fn create_primitives(thread: &Thread) -> Result<()> {
        let create = |(ty, name, _): (Option<_>, _, _)| {
            let mut class =
                Class::bare(name, Loader::boot(), None, Storage::new(Lifespan::Process), Shape::Primitive(ty));
            class.package = Loader::boot().package("java/lang");
            record::allocate(thread, &mut class, 0)?;
            record::fill(thread, &class, ClassFlags::empty(), 0)?;
            let class = class.publish();
            class.create_mirror(thread, None, None)?;
            ty.map(|_| class.array_class(thread)).transpose()?;
            Ok(class)
        };
        let classes = PRIMITIVES.into_iter().map(create).collect::<Result<_>>()?;
        PRIMITIVE_CLASSES.get_or_init(|| classes);
        Ok(())
    }

    /// `None` is `void`.
    pub fn primitive(ty: Option<BasicType>) -> &'static Class {
        PRIMITIVE_CLASSES.get().expect("the boot creates them first")[primitive_index(ty)]
    }

    pub fn primitive_named(name: &str) -> Option<&'static Class> {
        PRIMITIVES.iter().find(|primitive| primitive.1 == name).map(|primitive| Class::primitive(primitive.0))
    }

    pub fn primitive_array(element: BasicType) -> &'static Class {
        Class::primitive(Some(element)).existing_array_class().expect("the boot creates them first")
    }

    pub fn existing_array_class(&self) -> Option<&'static Class> {
        self.array.get().copied()
    }

    pub fn array_class(&'static self, thread: &Thread) -> Result<&'static Class> {
        if let Some(array) = self.existing_array_class() {
            return Ok(array);
        }
        if self.basic_type().is_none() || self.name.bytes().take_while(|&it| it == b'[').count() == MOST_DIMENSIONS {
            return Err(thread.throw_with("java/lang/IllegalArgumentException", None));
        }
        let array = thread.keeping_loaded(self, || {
            let array = self.build_array(thread, ArrayLayout::Usual)?;
            array.create_mirror(thread, None, None).map(|()| array)
        })?;
        Ok(self.array.get_or_init(|| array))
    }

    /// The layout of this value class's arrays that never hold null.
    pub fn null_restricted_array_class(&'static self, thread: &Thread) -> Result<&'static Class> {
        self.other_array_class(thread, &self.null_restricted_array, ArrayLayout::NullRestricted)
    }

    /// The layout of this value class's arrays that hold references.
    pub fn unflattened_array_class(&'static self, thread: &Thread) -> Result<&'static Class> {
        self.other_array_class(thread, &self.unflattened_array, ArrayLayout::Unflattened)
    }

    fn other_array_class(
        &'static self,
        thread: &Thread,
        known: &OnceLock<&'static Class>,
        layout: ArrayLayout,
    ) -> Result<&'static Class> {
        let array = known.get().map_or_else(|| self.build_array(thread, layout), |&array| Ok(array))?;
        Ok(known.get_or_init(|| array))
    }

    fn build_array(&'static self, thread: &Thread, kind: ArrayLayout) -> Result<&'static Class> {
        let layout_of = (kind != ArrayLayout::Usual).then(|| self.array_class(thread)).transpose()?;
        let object = boot_class!(thread, "java/lang/Object")?;
        let interfaces = [boot_class!(thread, "java/lang/Cloneable")?, boot_class!(thread, "java/io/Serializable")?];
        let covariant = self.supertypes.iter().map(|it| it.array_class(thread)).collect::<Result<Vec<_>>>()?;

        let flat = layout::flat_element(self, kind == ArrayLayout::Usual).filter(|_| kind != ArrayLayout::Unflattened);
        let mut flags = ClassFlags::ARRAY;
        flags.set(ClassFlags::OBJECT_ARRAY, !self.is_primitive());
        flags.set(ClassFlags::FLAT_ARRAY, flat.is_some());
        flags.set(ClassFlags::NULL_RESTRICTED_ARRAY, kind == ArrayLayout::NullRestricted);
        let stride = flat.map_or(self.basic_type().map_or(0, size_of_type), |(_, stride)| stride);

        let storage = Storage::new(self.storage.lifespan);
        let name = storage.own(format!("[{}", self.descriptor()).into_boxed_str());
        let shape = Shape::Array { element: self, flat: flat.map(|(slot, _)| slot) };
        let mut array = Class {
            package: self.package,
            flags: self.flags & AccessFlags::PUBLIC | AccessFlags::FINAL | AccessFlags::ABSTRACT,
            superclass: Some(object),
            interfaces: interfaces.into(),
            supertypes: define::supertypes(interfaces.into_iter().chain(covariant).chain(layout_of)),
            reference_offsets: flat.and(self.value.as_ref()).iter().flat_map(|value| value.references()).collect(),
            vtable: object.vtable.clone(),
            layout_of,
            ..Class::bare(name, self.loader, self.unit, storage, shape)
        };
        record::allocate(thread, &mut array, object.vtable.len())?;
        record::fill(thread, &array, flags, stride)?;
        Ok(array.publish())
    }
}
