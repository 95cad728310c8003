//! A class hierarchy for the verifier, in one name space.

use flatjvm_classfile::{AccessFlags, ClassFile, Error, ErrorKind, Hierarchy, Subject, verify};
use std::collections::HashMap;

pub struct World {
    classes: HashMap<String, ClassFile>,
}

/// The world as one class sees it.
pub struct View<'a> {
    world: &'a World,
    class: &'a ClassFile,
    pub is_hidden: bool,
    pub is_preview_enabled: bool,
    /// The names asked for, in order.
    pub loaded: Vec<String>,
}

impl World {
    pub fn new(classes: &[Vec<u8>]) -> Self {
        let classes = classes.iter().map(|bytes| super::parse(bytes));
        Self { classes: classes.map(|class| (class.name().to_owned(), class)).collect() }
    }

    pub fn view<'a>(&'a self, class: &'a ClassFile) -> View<'a> {
        View { world: self, class, is_hidden: false, is_preview_enabled: false, loaded: Vec::new() }
    }

    pub fn verify(&self, class: &ClassFile) -> Result<(), Error> {
        verify(class, &mut self.view(class))
    }

    /// Bounded, because a mutated class may be its own ancestor.
    fn lineage<'a>(&'a self, class: &'a ClassFile) -> impl Iterator<Item = &'a ClassFile> {
        std::iter::successors(Some(class), |class| self.classes.get(class.super_name()?)).take(100)
    }
}

impl<'a> View<'a> {
    fn load(&mut self, subject: Subject) -> Result<&'a ClassFile, Error> {
        let Subject::Named(name) = subject else { return Ok(self.class) };
        self.loaded.push(name.to_owned());
        self.world.classes.get(name).ok_or_else(|| Error { kind: ErrorKind::NoClassDefFound, message: name.to_owned() })
    }
}

fn package(class: &ClassFile) -> &str {
    class.name().rsplit_once('/').map_or("", |(package, _)| package)
}

impl Hierarchy for View<'_> {
    fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    fn is_preview_enabled(&self) -> bool {
        self.is_preview_enabled
    }

    fn is_interface(&mut self, class: Subject) -> Result<bool, Error> {
        Ok(self.load(class)?.flags.contains(AccessFlags::INTERFACE))
    }

    fn is_subclass(&mut self, class: Subject, ancestor: Subject) -> Result<bool, Error> {
        let (class, ancestor) = (self.load(class)?, self.load(ancestor)?);
        let mut lineage = self.world.lineage(class).map(|class| (class, class.super_name()));
        lineage.try_fold(false, |found, (class, superclass)| {
            if found || class.name() == ancestor.name() {
                return Ok(true);
            }
            superclass.map(|name| self.load(Subject::Named(name))).transpose().map(|_| false)
        })
    }

    fn is_protected_elsewhere(&mut self, class: &str, name: &str, descriptor: &str) -> Result<bool, Error> {
        let mut holders = self.world.lineage(self.class).skip(1).skip_while(|ancestor| ancestor.name() != class);
        let found = holders.find_map(|holder| {
            let mut members = holder.fields.iter().chain(&holder.methods);
            let member = members.find(|it| (holder.utf8(it.name), holder.utf8(it.descriptor)) == (name, descriptor))?;
            Some(member.flags.contains(AccessFlags::PROTECTED) && package(holder) != package(self.class))
        });
        Ok(found == Some(true))
    }
}
