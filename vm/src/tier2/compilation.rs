//! What one compilation holds while it runs: its constants, the classes that it relies on, and its assumptions.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashMap;
use jit::abi::MethodId;
use jit::host::{Host, KnownClass, MethodInfo, ObjectId};

use super::assumptions::Assumption;
use super::describe::Descriptions;
use super::reclaim::Constants;
use crate::class::Class;
use crate::class::loader::Loader;
use crate::heap::{Obj, Root};
use crate::thread::Thread;

pub struct Compilation<'a> {
    pub(super) thread: &'a Thread,
    pub(super) descriptions: &'a Descriptions,
    pub(super) methods: RefCell<HashMap<MethodId, Rc<MethodInfo>>>,
    roots: RefCell<Vec<Interned>>,
    /// The cells of the mirrors of the classes that the code relies on, if they can be unloaded.
    mirrors: RefCell<Vec<Root>>,
    assumptions: RefCell<Vec<Assumption>>,
    /// Set if a class that the compiler was told of has been unloaded.
    pub is_stale: Cell<bool>,
}

struct Interned {
    cell: Root,
    /// Whether it was made for this compilation, and is still its to free.
    is_own: bool,
    keeper: Root,
}

impl<'a> Compilation<'a> {
    pub fn new(thread: &'a Thread, descriptions: &'a Descriptions) -> Self {
        let (methods, roots, mirrors, assumptions, is_stale) = Default::default();
        Self { thread, descriptions, methods, roots, mirrors, assumptions, is_stale }
    }

    /// What the code assumes, and its constants. Those stay alive until this is dropped.
    pub fn finish(&self, used: &[ObjectId]) -> (Vec<Assumption>, Constants) {
        let mut constants = Constants { own: Vec::new(), borrowed: self.mirrors.take() };
        for interned in self.roots.borrow_mut().iter_mut().filter(|interned| used.contains(&id_of(interned.cell))) {
            let is_own = std::mem::take(&mut interned.is_own);
            if is_own { &mut constants.own } else { &mut constants.borrowed }.push(interned.cell);
        }
        (self.assumptions.take(), constants)
    }

    /// Keeps a class loaded while this compiles, and ends the code with the class. False if it is too late.
    pub fn rely_on(&self, class: &Class) -> bool {
        let cell = Root::at(class.record().mirror);
        let hold = || {
            let mirror = cell.get().filter(|_| !class.is_unloaded())?;
            self.intern(mirror, Some(cell));
            self.mirrors.borrow_mut().push(cell);
            Some(())
        };
        let is_held = || !class.is_unloaded() && self.mirrors.borrow().contains(&cell);
        !class.can_be_unloaded() || is_held() || self.in_heap(hold).is_some()
    }

    /// As `rely_on`, for a class that the code cannot do without.
    pub(super) fn require<'c>(&self, class: &'c Class) -> &'c Class {
        self.is_stale.set(self.is_stale.get() | !self.rely_on(class));
        class
    }

    /// Holds up collections while `work` looks at objects.
    pub(super) fn in_heap<T>(&self, work: impl FnOnce() -> T) -> T {
        self.thread.enter_java();
        let result = work();
        self.thread.leave_java();
        result
    }

    pub(super) fn with_object<T>(&self, id: ObjectId, work: impl FnOnce(Obj) -> T) -> T {
        self.in_heap(|| work(Root::at(id.0).get().expect("a constant's root keeps it")))
    }

    /// `lasting` is a cell that holds the object for as long as both exist. Only a strong one is shared: a weak one
    /// is freed with its class, which the object may outlive.
    pub(super) fn intern(&self, object: Obj, lasting: Option<Root>) -> ObjectId {
        let mut roots = self.roots.borrow_mut();
        id_of(roots.iter().map(|entry| entry.cell).find(|cell| cell.get() == Some(object)).unwrap_or_else(|| {
            let lasting = lasting.filter(|cell| !cell.is_weak());
            let cell = lasting.unwrap_or_else(|| Root::weak(Some(object)));
            roots.push(Interned { cell, is_own: lasting.is_none(), keeper: Root::new(Some(object)) });
            cell
        }))
    }

    pub(super) fn intern_root(&self, root: Root) -> Option<ObjectId> {
        self.in_heap(|| root.get().map(|object| self.intern(object, Some(root))))
    }

    pub(super) fn assume(&self, assumption: Assumption) {
        let mut assumptions = self.assumptions.borrow_mut();
        if !assumptions.contains(&assumption) {
            assumptions.push(assumption);
        }
    }

    pub(super) fn mirrored(&self, mirror: ObjectId) -> Option<&'static Class> {
        let is_mirror = |object: &Obj| object.class_id() == self.known_class(KnownClass::Class);
        self.with_object(mirror, |object| Some(object).filter(is_mirror).map(Class::from_mirror))
            .map(|class| self.require(class))
    }

    /// Code that is about to be found dead may apply an operation to a constant of any class.
    pub(super) fn inspect<T>(&self, id: ObjectId, class: &str, work: impl FnOnce(Obj) -> Option<T>) -> Option<T> {
        let class = Loader::boot().find(class)?;
        self.with_object(id, |object| object.is_instance_of(class.id).then(|| work(object))?)
    }
}

impl Drop for Compilation<'_> {
    fn drop(&mut self) {
        let roots = self.roots.take();
        let cells = roots.into_iter().flat_map(|entry| [Some(entry.keeper), entry.is_own.then_some(entry.cell)]);
        self.in_heap(|| cells.flatten().for_each(Root::free));
    }
}

fn id_of(root: Root) -> ObjectId {
    ObjectId(root.address().0 as u32)
}
