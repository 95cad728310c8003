//! Java threads: one OS thread each.

mod hash;
pub mod inflated;
pub mod lifecycle;
pub mod monitor;
mod object;
mod safepoint;
pub mod stack;
mod waiting;

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicBool;

use jit::abi::{ThreadContext, mark};

pub use self::object::{Status, ThreadObject};
pub use self::safepoint::World;
use self::stack::RegisterStack;
pub use self::waiting::Signal;
use crate::class::loader::Loader;
use crate::heap::{Handle, Locals, Obj, Root};

/// These are pooled and never freed, so a stale `Thread.eetop` can at worst cause a spurious wake-up.
#[repr(C)]
pub struct Thread {
    /// First, so that compiled code's pointer to it is also a pointer to the thread.
    pub context: ThreadContext,
    /// A `JNIEnv*` is the address of this pointer to the function table.
    pub jni_functions: Cell<usize>,
    pub jni: crate::natives::jni::State,
    /// False while the thread is blocked or in C code, where it does not touch the heap.
    running: AtomicBool,
    pub stack: RegisterStack,
    pub locals: RefCell<Locals>,
    /// The `java.lang.Thread`. Null for the VM's own threads.
    pub object: Root,
    pub scoped_value_cache: Root,
    /// `LockSupport`'s permit.
    pub permit: Signal,
    /// Ends a sleep or a wait, for the thread to look at why.
    pub wakeup: Signal,
    /// The classes whose supertypes and field types this thread is loading, to detect cycles.
    pub defining: RefCell<Vec<(&'static Loader, &'static str)>>,
    /// Set while an `OutOfMemoryError` is being built, which may run out of memory itself.
    pub out_of_memory: Cell<bool>,
    /// Set while deoptimization allocates, which may use the heap's reserve: failing would skip the frame's handlers.
    pub is_rebuilding: Cell<bool>,
    /// Set by a signal handler: see [`crate::bus_errors`].
    pub has_bus_error: AtomicBool,
    pub activity: Activity,
    pub stress: crate::stress::Stress,
    hash_state: Cell<u32>,
}

/// What the management beans report of a thread.
pub struct Activity {
    pub os_id: Cell<libc::pid_t>,
    /// The object whose monitor it is entering or waiting on.
    pub awaited: Root,
    pub blocks: Cell<u64>,
    pub waits: Cell<u64>,
    /// Counting all of its allocation buffer.
    pub allocated: Cell<usize>,
}

// SAFETY: the cells are used by the thread itself, or by another one that has stopped the world.
unsafe impl Sync for Thread {}

thread_local! {
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

impl Thread {
    fn new(number: u32) -> Self {
        let (object, thin_lock) = (Root::new(None), number << mark::OWNER_SHIFT | mark::THIN);
        Self {
            context: ThreadContext { thin_lock, object_root: object.address().0 as u32, ..Default::default() },
            jni_functions: Cell::new(crate::natives::jni_functions()),
            jni: Default::default(),
            running: AtomicBool::new(false),
            stack: RegisterStack::default(),
            locals: RefCell::default(),
            object,
            scoped_value_cache: Root::new(None),
            permit: Signal::default(),
            wakeup: Signal::default(),
            defining: RefCell::default(),
            out_of_memory: Cell::new(false),
            is_rebuilding: Cell::new(false),
            has_bus_error: AtomicBool::new(false),
            activity: Activity {
                os_id: Cell::new(0),
                awaited: Root::new(None),
                blocks: Cell::new(0),
                waits: Cell::new(0),
                allocated: Cell::new(0),
            },
            stress: crate::stress::Stress::new(number),
            hash_state: Cell::new(number.wrapping_mul(0x9E37_79B9) | 1),
        }
    }

    /// `None` on an OS thread that is not attached.
    pub fn current() -> Option<&'static Thread> {
        CURRENT.get()
    }

    #[inline]
    pub fn handle(&self, object: Obj) -> Handle {
        self.locals.borrow_mut().push(object)
    }

    #[inline]
    pub fn nullable(&self, object: Option<Obj>) -> Option<Handle> {
        object.map(|object| self.handle(object))
    }

    /// Frees the handles that `work` made. Return an object from it as an [`Obj`].
    #[inline]
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        let count = self.locals.borrow().count();
        let result = work();
        self.locals.borrow_mut().truncate(count);
        result
    }

    /// The objects that a stopped thread has locked. Its frames keep each of them, in order to unlock it.
    pub fn held_locks(&self) -> Vec<Obj> {
        let mut held = Vec::new();
        self.visit_roots(&mut |object| {
            if self.holds_lock(object) && !held.contains(&object) {
                held.push(object);
            }
            object
        });
        held
    }

    fn visit_roots(&self, visit: &mut dyn FnMut(Obj) -> Obj) {
        self.locals.borrow_mut().visit(visit);
        self.set_exception(self.exception().map(&mut *visit));
        self.frames().for_each(|frame| frame.visit_roots(visit));
    }
}
