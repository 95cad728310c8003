//! Class loaders, and finding a class by name (JVMS 5.3).

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use classfile::descriptor;
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};

use super::define::Definition;
use super::module::{Module, Package};
use super::storage::{Lifespan, Storage};
use super::unloading::Unit;
use super::{Class, built_in, constraints};
use crate::heap::{Handle, Obj, Root};
use crate::thread::Thread;
use crate::{Result, offset, strings, vm};

pub struct Loader {
    object: Root,
    /// `None` for the JDK's own loaders, which never die.
    pub(super) unit: Option<&'static Unit>,
    is_privileged: bool,
    pub unnamed_module: Module,
    /// The classes that this loader has defined, or has been asked for by the VM and returned.
    classes: RwLock<HashMap<&'static str, &'static Class>>,
    /// The packages of its named modules.
    pub(super) packages: Mutex<HashMap<Box<str>, &'static Package>>,
}

pub fn boot_field_offset(class: &str, field: &str) -> u32 {
    let found = Loader::boot().find(class).and_then(|class| class.declared_field(field));
    found.unwrap_or_else(|| panic!("{class}.{field} is not loaded")).offset
}

fn is_built_in(class: &Class) -> bool {
    class.loader.is_boot() && class.name.starts_with("jdk/internal/loader/ClassLoaders$")
}

fn storage_of(unit: Option<&'static Unit>) -> &'static Storage {
    static FOR_EVER: LazyLock<Storage> = LazyLock::new(|| Storage::new(Lifespan::Process));
    unit.map_or(&FOR_EVER, |unit| &unit.storage)
}

impl Loader {
    fn new(object: Option<Obj>) -> &'static Loader {
        let unnamed = object.and_then(|object| object.at(offset!("java/lang/ClassLoader", "unnamedModule")).load_ref());
        let is_platform =
            |class: &Class| class.loader.is_boot() && class.name.ends_with("/ClassLoaders$PlatformClassLoader");
        let unit = object.filter(|object| !is_built_in(object.class())).map(|_| Unit::new());
        unit.inspect(|unit| unit.complete());
        let storage = storage_of(unit);
        storage.own(Box::new(Loader {
            object: storage.keep(object),
            unit,
            is_privileged: object.is_none_or(|object| is_platform(object.class())),
            unnamed_module: Module::unnamed(storage.keep(unnamed)),
            classes: RwLock::default(),
            packages: Mutex::default(),
        }))
    }

    pub fn boot() -> &'static Loader {
        static BOOT: LazyLock<&Loader> = LazyLock::new(|| Loader::new(None));
        *BOOT
    }

    pub(super) fn storage(&self) -> &'static Storage {
        storage_of(self.unit)
    }

    pub(super) fn is_unloaded(&self) -> bool {
        self.unit.is_some_and(Unit::is_unloaded)
    }

    /// The loader behind a `java.lang.ClassLoader`, or null.
    pub fn of(object: Option<Obj>) -> &'static Loader {
        let Some(object) = object else { return Loader::boot() };
        let link = object.at(offset!("java/lang/ClassLoader", "vmloader")).atomic_u64();
        if link.load(Acquire) == 0 {
            _ = link.compare_exchange(0, std::ptr::from_ref(Loader::new(Some(object))) as u64, AcqRel, Acquire);
        }
        Loader::existing(object).expect("the field has just been set")
    }

    /// `None` until the VM has had to do with this `java.lang.ClassLoader`.
    pub(super) fn existing(object: Obj) -> Option<&'static Loader> {
        let link = object.at(offset!("java/lang/ClassLoader", "vmloader")).atomic_u64();
        // SAFETY: only `of` sets the field, and the object keeps its loader.
        unsafe { (link.load(Acquire) as *const Loader).as_ref() }
    }

    pub fn object(&self) -> Option<Handle> {
        self.object.handle()
    }

    pub fn is_boot(&self) -> bool {
        self == Loader::boot()
    }

    /// The boot and platform loaders, which define the JDK's own classes.
    pub fn is_privileged(&self) -> bool {
        self.is_privileged
    }

    /// The platform and application loaders.
    pub fn is_built_in(&self) -> bool {
        self.object().map(Handle::class).is_some_and(is_built_in)
    }

    /// The loader of the classes that source mode compiles.
    pub fn is_source_launchers(&self) -> bool {
        self.object().is_some_and(|object| object.class().name == "com/sun/tools/javac/launcher/MemoryClassLoader")
    }

    /// A class that this loader is known to return for `name`. Loads nothing.
    pub fn find(&self, name: &str) -> Option<&'static Class> {
        self.classes.read().get(name).copied()
    }

    /// Notes that this loader returns `class` for its name. Gives the class that was noted first.
    pub(super) fn record(&'static self, thread: &Thread, class: &'static Class) -> Result<&'static Class> {
        if class.loader != self && class.can_be_unloaded() {
            self.storage().keep(class.loader.object().map(Handle::obj));
        }
        constraints::checked_insert(thread, self, class, || *self.classes.write().entry(class.name).or_insert(class))
    }

    /// Loads a class or an array class. `None` if there is none by that name, though a loader written in
    /// Java usually throws `ClassNotFoundException` instead.
    pub fn try_load(&'static self, thread: &Thread, name: &str) -> Result<Option<&'static Class>> {
        if let Some(class) = self.find(name) {
            return Ok(Some(class));
        }
        let _doing = crate::profiler::doing(report::Activity::Loading);
        if name.starts_with('[') {
            return self.try_load_array(thread, name);
        }
        let Some(object) = self.object() else { return self.load_from_image(thread, name) };
        if let Some(bytes) = built_in::compiler_class(name).filter(|_| self.package(super::package_of(name)).is_some())
        {
            let definition = Definition { name: Some(name), source: Some("jrt:/jdk.compiler"), ..Default::default() };
            return thread.define_class(self, bytes.into(), &definition).map(Some);
        }
        let found = thread.scope(|| {
            let external = strings::new(thread, &name.replace('/', "."))?;
            let descriptor = "(Ljava/lang/String;)Ljava/lang/Class;";
            let load = || thread.call_method(object, "loadClass", descriptor, &[external.into()]);
            let is_parallel = object.get_ref(offset!("java/lang/ClassLoader", "parallelLockMap")).is_some();
            let mirror = if is_parallel { load() } else { thread.synchronized(object, load) }?.handle();
            Ok(mirror.map(|mirror| Class::from_mirror(mirror.obj())))
        })?;
        found
            .filter(|class| class.name == name && class.file().is_some())
            .map(|class| self.record(thread, class))
            .transpose()
    }

    fn try_load_array(&'static self, thread: &Thread, name: &str) -> Result<Option<&'static Class>> {
        let element = name.trim_start_matches('[');
        let dimensions = name.len() - element.len();
        let class = match element.strip_circumfix('L', ';') {
            _ if dimensions > super::array::MOST_DIMENSIONS => None,
            Some(class_name) if !class_name.starts_with('[') => self.try_load(thread, class_name)?,
            None if element.len() == 1 && "ZBCSIJFD".contains(element) => Some(self.load_type(thread, element)?),
            _ => None,
        };
        class.map(|class| (0..dimensions).try_fold(class, |class, _| class.array_class(thread))).transpose()
    }

    fn load_from_image(&'static self, thread: &Thread, name: &str) -> Result<Option<&'static Class>> {
        let module = self.module_name_of(super::package_of(name));
        let in_image = module.and_then(|module| {
            super::on_disk::patched_class(thread, module, name).or_else(|| vm().image.class_file(module, name))
        });
        let Some(bytes) = in_image.or_else(|| built_in::boot_class(name).map(Box::from)) else {
            return Ok(None);
        };
        let source = vm().options.verbose_class.then(|| format!("jrt:/{}", module.unwrap_or("flatjvm")));
        thread
            .define_class(
                self,
                bytes,
                &Definition { name: Some(name), source: source.as_deref(), ..Default::default() },
            )
            .map(Some)
    }

    /// Loads a class that another refers to, so a missing one is `NoClassDefFoundError`.
    pub fn load(&'static self, thread: &Thread, name: &str) -> Result<&'static Class> {
        let cause = match self.try_load(thread, name) {
            Ok(Some(class)) => return Ok(class),
            Ok(None) => None,
            Err(thrown) => Some(thread.catch(thrown, "java/lang/ClassNotFoundException")?),
        };
        Err(thread.throw_caused_by("java/lang/NoClassDefFoundError", name, cause))
    }

    /// Loads the type that a field descriptor or `V` names.
    pub fn load_type(&'static self, thread: &Thread, descriptor: &str) -> Result<&'static Class> {
        match descriptor::class_name(descriptor) {
            Some(name) => self.load(thread, name),
            None => Ok(Class::primitive(descriptor::basic_type(descriptor))),
        }
    }
}

impl Thread {
    pub fn boot_class(&self, name: &str) -> Result<&'static Class> {
        Loader::boot().load(self, name)
    }

    pub fn initialized_class(&self, name: &str) -> Result<&'static Class> {
        let class = self.boot_class(name)?;
        class.initialize(self).map(|()| class)
    }
}

/// As errors name a loader: `'app'`.
impl fmt::Display for Loader {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.object().and_then(|object| object.get_ref(offset!("java/lang/ClassLoader", "nameAndId"))) {
            Some(name) => out.write_str(&strings::to_rust(name)),
            None => out.write_str("'bootstrap'"),
        }
    }
}
