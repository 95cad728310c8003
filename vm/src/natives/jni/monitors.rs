//! Locks that C code takes. No frame pairs them, so the thread remembers them, and gives them up when it detaches.

use std::cell::RefCell;

use crate::Result;
use crate::heap::{Obj, Root};
use crate::thread::Thread;

/// An object for each entry.
#[derive(Default)]
pub struct Monitors(RefCell<Vec<Root>>);

impl Monitors {
    pub fn enter(&self, thread: &Thread, object: Option<Obj>) -> Result<()> {
        let object = object.ok_or_else(|| thread.throw_null_pointer())?;
        let root = Root::new(Some(object));
        thread.lock(object).map(|()| self.0.borrow_mut().push(root)).inspect_err(|_| root.free())
    }

    pub fn exit(&self, thread: &Thread, object: Option<Obj>) -> Result<()> {
        let object = object.ok_or_else(|| thread.throw_null_pointer())?;
        let position = self.0.borrow().iter().rposition(|root| root.get() == Some(object));
        position.inspect(|&position| self.0.borrow_mut().remove(position).free());
        thread.unlock(object)
    }

    pub fn exit_all(&self, thread: &Thread) {
        for root in self.0.take() {
            // Java code may have left it already.
            _ = root.get().filter(|&object| thread.holds_lock(object)).map(|object| thread.unlock(object));
            root.free();
        }
    }
}
