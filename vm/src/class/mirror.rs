//! The `java.lang.Class` object of each class. Its constructor never runs.

use classfile::AccessFlags;
use jit::abi::ClassId;

use super::loader::Loader;
use super::{Class, Shape};
use crate::heap::{Handle, Obj, Root};
use crate::thread::Thread;
use crate::{Result, offset};

impl Class {
    #[inline]
    pub fn from_mirror(mirror: Obj) -> &'static Class {
        Class::from_id(ClassId(mirror.at(offset!("java/lang/Class", "vmclass")).load()))
    }

    /// Does nothing until `java.lang.Class` is loaded; the boot then comes back for the first classes.
    pub fn create_mirror(
        &'static self,
        thread: &Thread,
        protection_domain: Option<Handle>,
        data: Option<Handle>,
    ) -> Result<()> {
        let Some(class_class) = Loader::boot().find("java/lang/Class") else { return Ok(()) };
        let mirror = thread.allocate_instance(class_class)?;
        Root::at(self.record().mirror).set(Some(mirror));
        let mirror = self.mirror();
        mirror.set(offset!("java/lang/Class", "vmclass"), self.id.0);
        mirror.set_ref(offset!("java/lang/Class", "vmsuper"), self.reflected_superclass().map(Class::mirror));
        mirror.set(offset!("java/lang/Class", "modifiers"), self.modifiers().bits());
        mirror.set(offset!("java/lang/Class", "primitive"), u8::from(self.is_primitive()));
        mirror.set_ref(offset!("java/lang/Class", "componentType"), self.element().map(Class::mirror));
        mirror.set_ref(offset!("java/lang/Class", "classLoader"), self.loader.object());
        mirror.set_ref(offset!("java/lang/Class", "protectionDomain"), protection_domain);
        mirror.set_ref(offset!("java/lang/Class", "classData"), data);
        self.update_mirror_module();
        Ok(())
    }

    /// The first classes are loaded before `java.base` has its `Module`.
    pub(super) fn update_mirror_module(&self) {
        if let Some(mirror) = Root::at(self.record().mirror).handle() {
            mirror.set_ref(offset!("java/lang/Class", "module"), self.module().object.handle());
        }
    }

    /// `Class.getSuperclass`.
    pub fn reflected_superclass(&self) -> Option<&'static Class> {
        self.superclass.filter(|_| !self.is_interface())
    }

    /// `Reflection.getClassAccessFlags`: as the class file has them.
    pub fn access_flags(&self) -> i32 {
        if self.element().is_some() { 0 } else { (self.flags.bits() & 0x7fff).into() }
    }

    /// `Class.getModifiers`: for a nested class, as its source declared them.
    pub fn modifiers(&self) -> AccessFlags {
        let visibility = AccessFlags::PUBLIC | AccessFlags::PRIVATE | AccessFlags::PROTECTED;
        let mut modifiers = match self.shape {
            Shape::Instance(file) => {
                let nested = file.inner_classes().find(|entry| file.class_name(entry.inner) == file.name());
                nested.map_or(file.flags, |entry| entry.flags)
            }
            Shape::Array { element, .. } => {
                element.modifiers() & visibility | AccessFlags::FINAL | AccessFlags::ABSTRACT
            }
            Shape::Primitive(_) => self.flags,
        };
        let has_identity = !(self.is_value || self.is_interface() || self.is_primitive());
        modifiers.set(AccessFlags::IDENTITY, has_identity && crate::vm().options.enable_preview);
        modifiers
    }
}
