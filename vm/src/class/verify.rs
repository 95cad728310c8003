//! Answers the verifier's questions about other classes, loading them as it goes.

use classfile::{AccessFlags, Error, ErrorKind, Hierarchy, Subject};

use super::Class;
use crate::Result;
use crate::thread::Thread;

struct View<'a> {
    thread: &'a Thread,
    class: &'static Class,
}

pub(super) fn verify(thread: &Thread, class: &'static Class) -> Result<()> {
    classfile::verify(class.pool(), &mut View { thread, class })
        .map_err(|error| thread.check_exception().err().unwrap_or_else(|| thread.throw_class_error(error)))
}

impl View<'_> {
    /// An error only stops the verifier: the exception that loading threw stays pending.
    fn load(&self, subject: Subject) -> Result<&'static Class, Error> {
        let Subject::Named(name) = subject else { return Ok(self.class) };
        self.class.loader.load(self.thread, name).map_err(|_| Error { kind: ErrorKind::Verify, message: String::new() })
    }
}

impl Hierarchy for View<'_> {
    fn is_hidden(&self) -> bool {
        self.class.is_hidden
    }

    fn is_preview_enabled(&self) -> bool {
        crate::vm().options.enable_preview
    }

    fn is_interface(&mut self, class: Subject) -> Result<bool, Error> {
        Ok(self.load(class)?.is_interface())
    }

    fn is_subclass(&mut self, class: Subject, ancestor: Subject) -> Result<bool, Error> {
        let (class, ancestor) = (self.load(class)?, self.load(ancestor)?);
        Ok(class.ancestry().any(|class| class == ancestor))
    }

    fn is_protected_elsewhere(&mut self, class: &str, name: &str, descriptor: &str) -> Result<bool, Error> {
        let named = self.class.ancestry().skip(1).find(|ancestor| ancestor.name == class);
        let member = named.and_then(|named| match descriptor.starts_with('(') {
            true => named.find_method(name, descriptor).map(|method| (method.holder(), method.flags)),
            false => named.find_field(name, descriptor).map(|field| (field.holder(), field.flags)),
        });
        Ok(member.is_some_and(|(holder, flags)| {
            flags.contains(AccessFlags::PROTECTED) && !holder.is_in_package_of(self.class)
        }))
    }
}
