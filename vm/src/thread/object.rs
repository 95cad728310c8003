//! The fields of a `java.lang.Thread` that the VM reads and writes.

use super::Thread;
use crate::heap::{Address, Obj};
use crate::{offset, strings};

/// The values of `Thread.FieldHolder.threadStatus`, which are JVMTI's thread states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
pub enum Status {
    New = 0,
    Terminated = 0x2,
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    TimedWaiting = 0x1a1,
    Parked = 0x291,
    TimedParked = 0x2a1,
    Blocked = 0x401,
}

/// Good until the next safepoint, as an [`Obj`] is.
#[derive(Clone, Copy)]
pub struct ThreadObject(pub Obj);

/// `None` for a virtual thread, and for one whose constructor is still running.
macro_rules! held {
    ($this:expr, $field:literal) => {{
        let holder = $this.0.at(offset!("java/lang/Thread", "holder")).load_ref();
        holder.map(|holder| holder.at(offset!("java/lang/Thread$FieldHolder", $field)))
    }};
}

impl ThreadObject {
    /// `None` unless it is alive.
    pub fn thread(self) -> Option<&'static Thread> {
        let address: usize = self.0.at(offset!("java/lang/Thread", "eetop")).load();
        // SAFETY: only `set_thread` writes the field, and threads are never freed.
        unsafe { (address as *const Thread).as_ref() }
    }

    pub(super) fn set_thread(self, thread: Option<&Thread>) {
        let address = thread.map_or(0, |thread| std::ptr::from_ref(thread) as usize);
        self.0.at(offset!("java/lang/Thread", "eetop")).store(address);
    }

    pub fn id(self) -> i64 {
        self.0.at(offset!("java/lang/Thread", "tid")).load()
    }

    pub fn name_object(self) -> Option<Obj> {
        self.0.at(offset!("java/lang/Thread", "name")).load_ref()
    }

    pub fn name(self) -> String {
        self.name_object().map(strings::to_rust).unwrap_or_default()
    }

    pub fn park_blocker(self) -> Option<Obj> {
        self.0.at(offset!("java/lang/Thread", "parkBlocker")).load_ref()
    }

    /// A `boolean`.
    pub(super) fn interrupt_flag(self) -> Address {
        self.0.at(offset!("java/lang/Thread", "interrupted"))
    }

    pub fn status(self) -> Status {
        held!(self, "threadStatus").and_then(|field| Status::from_repr(field.load())).unwrap_or(Status::New)
    }

    pub(super) fn set_status(self, status: Status) {
        held!(self, "threadStatus").inspect(|field| field.store(status as i32));
    }

    pub fn is_daemon(self) -> bool {
        held!(self, "daemon").is_some_and(|field| field.load::<u8>() != 0)
    }

    pub(super) fn set_daemon(self, is_daemon: bool) {
        held!(self, "daemon").inspect(|field| field.store(u8::from(is_daemon)));
    }

    pub fn set_priority(self, priority: i32) {
        held!(self, "priority").inspect(|field| field.store(priority));
    }

    /// `None` if it asked for no particular size.
    pub(super) fn stack_size(self) -> Option<usize> {
        held!(self, "stackSize")?.load::<i64>().try_into().ok().filter(|&size| size > 0)
    }
}

impl Thread {
    /// `None` for the VM's own threads.
    pub fn java_object(&self) -> Option<ThreadObject> {
        self.object.get().map(ThreadObject)
    }

    /// Empty for the VM's own threads.
    pub fn name(&self) -> String {
        self.java_object().map(ThreadObject::name).unwrap_or_default()
    }
}
