//! Modules, as far as loading and access checks need them. The library validates them first.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::Class;
use super::loader::Loader;
use crate::heap::{Obj, Root};
use crate::offset;

const BASE_NAME: &str = "java.base";

/// Who a module reads, or who a package is exported to.
#[derive(Clone, Copy)]
pub enum Audience {
    Everyone,
    AllUnnamed,
    Module(&'static Module),
}

#[derive(Default)]
pub struct Audiences {
    has_everyone: AtomicBool,
    has_all_unnamed: AtomicBool,
    /// The identities of modules, by their addresses.
    modules: Mutex<HashMap<usize, Weak<()>>>,
}

impl Audiences {
    pub fn add(&self, audience: Audience) {
        match audience {
            Audience::Everyone => self.has_everyone.store(true, Relaxed),
            Audience::AllUnnamed => self.has_all_unnamed.store(true, Relaxed),
            Audience::Module(module) => {
                let mut modules = self.modules.lock();
                if modules.len() == modules.capacity() {
                    modules.retain(|_, identity| identity.strong_count() > 0);
                    let live = modules.len();
                    modules.reserve(live);
                }
                modules.insert(Arc::as_ptr(&module.identity).addr(), Arc::downgrade(&module.identity));
            }
        }
    }

    fn include(&self, module: &Module) -> bool {
        self.has_everyone.load(Relaxed)
            || module.name.is_none() && self.has_all_unnamed.load(Relaxed)
            || self.modules.lock().contains_key(&Arc::as_ptr(&module.identity).addr())
    }
}

pub struct Module {
    pub object: Root,
    pub name: Option<Box<str>>,
    /// The version and the location.
    pub origin: Mutex<(Option<String>, Option<String>)>,
    pub reads: Audiences,
    is_open: bool,
    /// No later module gets this address while an audience remembers it, so none inherits a dead one's access.
    identity: Arc<()>,
}

pub struct Package {
    pub module: &'static Module,
    pub exports: Audiences,
}

static BASE: LazyLock<Module> = LazyLock::new(|| Module::new(Root::new(None), Some(BASE_NAME), false));
/// Until then, every boot class is taken to be in `java.base`.
static BASE_IS_DEFINED: AtomicBool = AtomicBool::new(false);

impl Module {
    fn new(object: Root, name: Option<&str>, is_open: bool) -> Module {
        let (origin, reads, identity) = Default::default();
        Module { object, name: name.map(Box::from), origin, reads, is_open, identity }
    }

    pub(super) fn unnamed(object: Root) -> Module {
        Module::new(object, None, true)
    }

    /// The module behind a `java.lang.Module`.
    pub fn of(object: Obj) -> &'static Module {
        let address: usize = object.at(offset!("java/lang/Module", "vmmodule")).load();
        // SAFETY: the field is zero or set by `define`, and the object keeps the module's loader.
        let named = unsafe { (address as *const Module).as_ref() };
        named.unwrap_or_else(|| &Self::loader_of(object).unnamed_module)
    }

    pub fn loader_of(object: Obj) -> &'static Loader {
        Loader::of(object.at(offset!("java/lang/Module", "loader")).load_ref())
    }

    /// Package names have slashes. Fails with a package that another module of the loader has.
    pub fn define<'a>(
        object: Obj,
        name: &str,
        is_open: bool,
        packages: &'a [String],
    ) -> Result<&'static Module, &'a str> {
        let loader = Self::loader_of(object);
        let is_base = name == BASE_NAME && loader.is_boot();
        let mut known = loader.packages.lock();
        if let Some(taken) = packages.iter().find(|package| !is_base && known.contains_key(package.as_str())) {
            return Err(taken);
        }
        let storage = loader.storage();
        let module =
            if is_base { &BASE } else { storage.own(Box::new(Module::new(storage.keep(None), Some(name), is_open))) };
        module.object.set(Some(object));
        object.at(offset!("java/lang/Module", "vmmodule")).store(std::ptr::from_ref(module) as usize);
        for package in packages {
            known.entry(package.as_str().into()).or_insert_with(|| Package::new(loader, module));
        }
        if is_base {
            BASE_IS_DEFINED.store(true, Relaxed);
            Class::all().into_iter().for_each(Class::update_mirror_module);
        }
        Ok(module)
    }

    pub(super) fn can_read(&self, other: &'static Module) -> bool {
        self.name.is_none() || self == other || other == &*BASE || self.reads.include(other)
    }
}

impl Package {
    fn new(loader: &Loader, module: &'static Module) -> &'static Package {
        loader.storage().own(Box::new(Package { module, exports: Audiences::default() }))
    }

    pub(super) fn is_exported_to(&self, module: &'static Module) -> bool {
        self.module == module || self.module.is_open || self.exports.include(module)
    }
}

impl Loader {
    /// `None` if the package is in this loader's unnamed module.
    pub fn package(&self, name: &str) -> Option<&'static Package> {
        let mut packages = self.packages.lock();
        if self.is_boot() && !BASE_IS_DEFINED.load(Relaxed) {
            return Some(packages.entry(name.into()).or_insert_with(|| Package::new(self, &BASE)));
        }
        packages.get(name).copied()
    }

    /// The module of the boot loader's that the image would have this package in.
    pub(super) fn module_name_of(&self, package: &str) -> Option<&'static str> {
        if BASE_IS_DEFINED.load(Relaxed) { self.package(package)?.module.name.as_deref() } else { Some(BASE_NAME) }
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => write!(out, "module {name}"),
            None => out.write_str("unnamed module"),
        }
    }
}

/// Where two classes come from, as cast and access errors add in parentheses.
pub fn describe_origins(first: &Class, second: &Class) -> String {
    let origin = |class: &Class| format!("{} of loader {}", class.module(), class.loader);
    if first.module() == second.module() {
        format!("{first} and {second} are in {}", origin(first))
    } else {
        format!("{first} is in {}; {second} is in {}", origin(first), origin(second))
    }
}
