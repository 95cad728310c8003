//! Turns a class file into a class (JVMS 5.3.5).

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use classfile::{AccessFlags, BasicType, ClassFile, Member, PREVIEW_MINOR, Trust, descriptor};
use hashbrown::HashSet;
use jit::abi::{ClassFlags, OBJECT_ALIGNMENT, size_of_type};

use super::loader::Loader;
use super::storage::{Lifespan, Storage};
use super::unloading::Unit;
use super::{Class, Field, Method, Shape, access, built_in, dispatch, layout, opt_in, preload, record};
use crate::heap::Handle;
use crate::heap::references::Strength;
use crate::thread::Thread;
use crate::{Result, Thrown, values, vm};

const NULL_RESTRICTED: &str = "Lflatjvm/NullRestricted;";

/// Fields that tie the library's objects to the VM's own: holder, name and descriptor.
const INJECTED_FIELDS: &[(&str, &str, &str)] = &[
    ("java/lang/Class", "vmclass", "I"),
    ("java/lang/Class", "vmsuper", "Ljava/lang/Class;"),
    ("java/lang/ClassLoader", "vmloader", "J"),
    ("java/lang/Module", "vmmodule", "J"),
    ("java/lang/invoke/MemberName", "vmtarget", "I"),
    ("java/lang/invoke/MemberName", "vmindex", "I"),
    ("java/lang/invoke/ResolvedMethodName", "vmtarget", "I"),
];

#[derive(Default)]
pub struct Definition<'a> {
    /// The name that the class must have.
    pub name: Option<&'a str>,
    pub protection_domain: Option<Handle>,
    /// Where the bytes came from, as a URL.
    pub source: Option<&'a str>,
    pub is_hidden: bool,
    /// Whether a hidden class can be unloaded before its loader is.
    pub is_weak: bool,
    /// The nest that a hidden class joins.
    pub nest_host: Option<&'static Class>,
    pub class_data: Option<Handle>,
}

impl Definition<'_> {
    /// Only a built-in loader's own word counts for where its bytes came from.
    fn is_trusted_in(&self, loader: &Loader) -> bool {
        loader.is_boot() || loader.is_built_in() && self.source.is_some_and(|url| url.starts_with("jrt:/"))
    }
}

impl Thread {
    pub fn throw_class_error(&self, error: classfile::Error) -> Thrown {
        self.throw(error.kind.java_class(), error.message)
    }

    pub fn define_class(
        &self,
        loader: &'static Loader,
        bytes: Box<[u8]>,
        definition: &Definition,
    ) -> Result<&'static Class> {
        let _doing = crate::profiler::doing(report::Activity::Loading);
        let trust = if definition.is_trusted_in(loader) { Trust::Trusted } else { Trust::Untrusted };
        let bytes = match definition.name.filter(|_| trust == Trust::Trusted) {
            Some(name) => built_in::amend(name, bytes),
            None => bytes,
        };
        let file_size = bytes.len();
        let file = ClassFile::parse(bytes, trust).map_err(|error| self.throw_class_error(error))?;
        self.check_definition(loader, &file, definition)?;

        if vm().options.events.awaits_main && loader.is_source_launchers() {
            static FIRST_CLASS: std::sync::Once = std::sync::Once::new();
            FIRST_CLASS.call_once(|| vm().events.emit(report::Event::Main));
        }
        let own_unit = definition.is_weak.then(Unit::new);
        let unit = own_unit.or(loader.unit);
        if unit.is_some() {
            vm().heap.collect_if_classes_have_grown(self);
        }
        let class = self.create_class(blank_class(loader, unit, file, file_size, definition), definition);
        own_unit.inspect(|unit| unit.complete());
        let class = class?;

        if vm().options.events.has_log() {
            super::layout_log::class_defined(class);
        }
        if vm().options.verbose_class {
            let seconds = vm().started.elapsed().as_secs_f64();
            println!(
                "[{seconds:.3}s][info][class,load] {class} source: {}",
                definition.source.unwrap_or("__JVM_DefineClass__")
            );
        }
        if definition.is_hidden {
            definition.nest_host.inspect(|host| class.depend_on(host));
            class.nest_host.get_or_init(|| definition.nest_host.unwrap_or(class));
            return Ok(class);
        }
        match loader.record(self, class)? {
            // Threads may race to load from the image; only a program's own second definition is an error.
            first if first == class || loader.is_boot() => Ok(first),
            _ => Err(self.throw_duplicate(loader, class.name)),
        }
    }

    /// The class stays loaded until the caller's scope ends.
    fn create_class(&self, blank: Class, definition: &Definition) -> Result<&'static Class> {
        self.defining.borrow_mut().push((blank.loader, blank.pool().name()));
        let built = self.scope(|| build(self, blank, definition));
        self.defining.borrow_mut().pop();
        let class = built?;
        if class.value.is_some() {
            values::note_value_class(self);
        }
        class.create_mirror(self, definition.protection_domain, definition.class_data)?;
        self.keep_loaded(class);
        Ok(class)
    }

    fn throw_duplicate(&self, loader: &Loader, name: &str) -> Thrown {
        let message = format!("loader {loader} attempted duplicate class definition for {}.", name.replace('/', "."));
        self.throw("java/lang/LinkageError", message)
    }

    fn check_definition(&self, loader: &'static Loader, file: &ClassFile, definition: &Definition) -> Result<()> {
        let name = file.name();
        if let Some(expected) = definition.name.filter(|&expected| expected != name && !definition.is_hidden) {
            return Err(self.throw("java/lang/NoClassDefFoundError", format!("{expected} (wrong name: {name})")));
        }
        if file.flags.contains(AccessFlags::MODULE) && file.major >= 53 {
            let message = format!("{name} is not a class because access_flag ACC_MODULE is set");
            return Err(self.throw("java/lang/NoClassDefFoundError", message));
        }
        if file.minor == PREVIEW_MINOR && file.major >= 56 && !vm().options.enable_preview {
            let version = format!("class file version {}.{}", file.major, file.minor);
            let message =
                format!("Preview features are not enabled for {name} ({version}). Try running with '--enable-preview'");
            return Err(self.throw("java/lang/UnsupportedClassVersionError", message));
        }
        if let Some(field) = vm().options.enable_preview.then(|| file.misplaced_null_restriction()).flatten() {
            let message = format!(
                "Field {} cannot be null-restricted in class file {name}, which has no preview features",
                file.utf8(field.name)
            );
            return Err(self.throw("java/lang/ClassFormatError", message));
        }
        if name.starts_with("java/") && !loader.is_privileged() {
            let message = format!("Prohibited package name: {}", super::package_of(name).replace('/', "."));
            return Err(self.throw("java/lang/SecurityException", message));
        }
        if !definition.is_hidden && !loader.is_boot() && loader.find(name).is_some() {
            return Err(self.throw_duplicate(loader, name));
        }
        if !definition.is_hidden && self.is_defining(loader, name) {
            return Err(self.throw("java/lang/ClassCircularityError", name));
        }
        Ok(())
    }

    pub(super) fn is_defining(&self, loader: &Loader, name: &str) -> bool {
        self.defining.borrow().iter().any(|entry| entry.0 == loader && entry.1 == name)
    }
}

/// A class that has its file and its name, and frees them if it is dropped.
fn blank_class(
    loader: &'static Loader,
    unit: Option<&'static Unit>,
    file: ClassFile,
    file_size: usize,
    definition: &Definition,
) -> Class {
    static HIDDEN_CLASSES: AtomicU64 = AtomicU64::new(1);
    let storage = Storage::new(match unit {
        Some(_) => Lifespan::Unloadable,
        None if loader.is_boot() => Lifespan::Process,
        None => Lifespan::Permanent,
    });
    // The parsed pool and the decoded methods are about as large again, each.
    storage.add_weight(3 * file_size);
    let file = storage.own(Box::new(file));
    let mut name = file.name();
    if definition.is_hidden {
        let number = HIDDEN_CLASSES.fetch_add(1, Relaxed);
        name = storage.own(format!("{}+{number:#018x}", definition.name.unwrap_or(name)).into_boxed_str());
    }
    Class {
        package: loader.package(super::package_of(file.name())),
        flags: file.flags,
        is_hidden: definition.is_hidden,
        is_trusted: definition.is_trusted_in(loader),
        ..Class::bare(name, loader, unit, storage, Shape::Instance(file))
    }
}

fn build(thread: &Thread, mut class: Class, definition: &Definition) -> Result<&'static Class> {
    let (loader, file) = (class.loader, class.pool());
    class.interfaces = file.interface_names().map(|name| loader.load(thread, name)).collect::<Result<_>>()?;
    let superclass = file.super_name().map(|name| loader.load(thread, name)).transpose()?;
    class.superclass = superclass;
    class.supertypes = supertypes(superclass.iter().chain(&class.interfaces).copied());
    class.strength = Strength::declared_by(file.name()).or(superclass.and_then(|it| it.strength));
    access::check_supertypes(thread, &class)?;
    add_methods(thread, &mut class, file)?;
    class.is_value = opt_in::is_value_class(thread, &class)?;
    add_fields(thread, &mut class, definition.source)?;

    let mut flags = superclass.map_or(ClassFlags::empty(), |it| it.record().flags & ClassFlags::WEAK);
    flags.set(ClassFlags::VALUE, class.value.is_some());
    flags.set(ClassFlags::FINALIZABLE, !class.is_value && has_finalizer(&class));
    if class.name == "java/lang/ref/Reference" {
        // The collectors decide for themselves whether to follow the referent.
        let referent = class.fields.iter().find(|field| field.name == "referent").map(|field| field.offset);
        class.reference_offsets = class.reference_offsets.iter().copied().filter(|&it| Some(it) != referent).collect();
        flags |= ClassFlags::WEAK;
    }
    record::fill(thread, &class, flags, class.fields_end.next_multiple_of(OBJECT_ALIGNMENT as u32))?;
    Ok(class.publish())
}

/// The direct supertypes and all of theirs, depth first and each once.
pub(super) fn supertypes(direct: impl Iterator<Item = &'static Class>) -> Box<[&'static Class]> {
    let mut seen = HashSet::new();
    let all = direct.flat_map(|class| std::iter::once(class).chain(class.supertypes.iter().copied()));
    all.filter(|class| seen.insert(class.id)).collect()
}

fn add_methods(thread: &Thread, class: &mut Class, file: &'static ClassFile) -> Result<()> {
    let routines = if class.loader.is_boot() { crate::routines::of_class(class.name) } else { &[] };
    let mut methods = Vec::with_capacity(file.methods.len());
    for member in &file.methods {
        let mut method =
            Method::new(thread, class, (file.utf8(member.name), file.utf8(member.descriptor)), member.flags)?;
        method.member = Some(member);
        method.routine = routines.iter().find(|routine| routine.stands_for(&method));
        methods.push(method);
    }
    let filled = if class.is_interface() { Vec::new() } else { dispatch::assign_slots(thread, class, &mut methods)? };
    let inherited = class.superclass.map_or(0, |superclass| superclass.vtable.len());
    record::allocate(thread, class, filled.iter().map(|&(slot, _)| slot + 1).fold(inherited, usize::max))?;
    if class.is_interface() {
        dispatch::number_interface_methods(class.id, &mut methods);
    }
    methods.iter_mut().for_each(|method| method.holder = class.id);

    class.methods = class.storage.own(methods.into_boxed_slice());
    class.methods.iter().for_each(Method::publish);
    class.vtable = dispatch::virtual_table(class, &filled);
    class.by_signature = class.methods.iter().zip(0..).map(|(method, index)| (method.signature, index)).collect();
    class.by_signature.sort_unstable();
    Ok(())
}

/// Whether the class's `finalize` does more than return.
fn has_finalizer(class: &Class) -> bool {
    let is_finalizer =
        |method: &&Method| method.name == "finalize" && method.descriptor == "()V" && !method.is_static();
    match class.methods.iter().find(is_finalizer).and_then(|method| method.member) {
        Some(member) => class.pool().code(member).is_none_or(|code| code.bytecode.len() > 1),
        None => class.superclass.is_some_and(|superclass| superclass.has(ClassFlags::FINALIZABLE)),
    }
}

fn add_fields(thread: &Thread, class: &mut Class, source: Option<&str>) -> Result<()> {
    let file = class.pool();
    let field = |name, descriptor, flags, member: Option<&'static Member>| Field {
        holder: class.id,
        name,
        descriptor,
        flags,
        ty: descriptor::basic_type(descriptor).expect("the parser checks field descriptors"),
        offset: 0,
        flat: None,
        is_null_restricted: !class.loader.is_boot()
            && member.is_some_and(|it| file.is_annotated(&it.attributes, NULL_RESTRICTED)),
        member,
        progress: Default::default(),
    };
    let declared = file.fields.iter().map(|it| field(file.utf8(it.name), file.utf8(it.descriptor), it.flags, Some(it)));
    let injected = INJECTED_FIELDS.iter().filter(|(holder, ..)| *holder == class.name);
    let mut fields: Box<[_]> =
        declared.chain(injected.map(|&(_, name, ty)| field(name, ty, AccessFlags::PRIVATE, None))).collect();

    let mut instance_fields = Vec::new();
    for field in &mut fields {
        let value_class = preload::value_class(thread, class, field, source);
        if field.is_null_restricted {
            check_null_restricted(thread, class, field, value_class)?;
        } else if value_class.is_some() || field.is_static() && preload::is_of_own_value_class(class, field) {
            // Such a field is strict, so it is set in time.
            field.is_null_restricted = field.member.is_some_and(|member| file.declares_null_restricted(member));
        }
        match field.ty {
            _ if !field.is_static() => instance_fields.push((field, value_class)),
            BasicType::Ref => field.offset = class.storage.keep(None).address().0 as u32,
            ty => field.offset = class.storage.allocate(thread, size_of_type(ty) as usize)?.0 as u32,
        }
    }
    layout::lay_out(class, instance_fields);
    class.has_null_restricted_fields = fields.iter().any(|field| field.is_null_restricted)
        || class.superclass.is_some_and(|superclass| superclass.has_null_restricted_fields);
    class.fields = fields;
    Ok(())
}

fn check_null_restricted(thread: &Thread, class: &Class, field: &Field, value_class: Option<&Class>) -> Result<()> {
    let refusal = match field.member.zip(value_class) {
        _ if field.is_static() => Err("it is static".into()),
        Some(_) if field.flags.contains(AccessFlags::STRICT_INIT) => Ok(()),
        Some((member, _)) => {
            let mut superclasses = class.superclass.into_iter().flat_map(Class::ancestry);
            class
                .pool()
                .check_null_restricted(member)
                .and_then(|()| superclasses.try_for_each(|it| it.pool().constructors_keep_this()))
        }
        None => Err(format!(
            "{} is not a value class that can be loaded first",
            descriptor::external_name(field.descriptor)
        )),
    };
    let message = |cause| format!("{class}.{} cannot be null-restricted: {cause}", field.name);
    refusal.map_err(|cause| thread.throw("java/lang/ClassFormatError", message(cause)))
}
