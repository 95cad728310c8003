//! Class loaders, modules and assertion switches.

use classfile::BasicType;

use super::ILLEGAL_ARGUMENT;
use super::bind::{Argument, Env, Raw, Unused, arguments, bind, references_in};
use crate::class::Class;
use crate::class::define::Definition;
use crate::class::loader::Loader;
use crate::class::module::{Audience, Module};
use crate::heap::{Handle, Obj};
use crate::{Result, offset, strings, vm};

// The flags of `ClassLoader.defineClass0`.
const NESTMATE: i32 = 1;
const STRONG: i32 = 4;
const HIDDEN: i32 = 2;

/// A class's or a package's name, with slashes for its dots.
struct Name(String);

/// A copy of an array's range: the array, a start and a length.
struct Bytes(Box<[u8]>);

/// The arguments that the library passes to define a class, up to the protection domain.
struct Request {
    name: Option<String>,
    bytes: Box<[u8]>,
    domain: Option<Handle>,
}

fn internal(name: Option<String>) -> Option<String> {
    name.map(|name| name.replace('.', "/"))
}

arguments! {
    &'static Loader = |source| Loader::of(source.object());
    &'static Module = |source| Module::of(Obj::take(source)?);
    Name = |source| Name(String::take(source)?.replace('.', "/"));
    Bytes = |source| {
        let (array, start, length) = (Obj::take(source)?, i32::take(source)? as usize, i32::take(source)? as usize);
        let range = array.elements::<u8>().get(start..).and_then(|rest| rest.get(..length));
        Bytes(range.ok_or_else(|| source.thread().throw_with("java/lang/ArrayIndexOutOfBoundsException", None))?.into())
    };
    Request = |source| Request {
        name: internal(Argument::take(source)?),
        bytes: Bytes::take(source)?.0,
        domain: Argument::take(source)?,
    };
}

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match (class, name) {
        ("java/lang/Class", "forName0") => bind(for_name),
        ("java/lang/Class", "desiredAssertionStatus0") => bind(wants_assertions),
        ("java/lang/ClassLoader", _) => class_loader(name),
        ("java/lang/Module", _) => module(name),
        ("jdk/internal/misc/Unsafe", "defineClass0") => {
            bind(|thread: Env, _: Unused, name: Option<String>, bytes: Bytes, loader: &'static Loader, domain| {
                define(thread, loader, Request { name: internal(name), bytes: bytes.0, domain }, None)
            })
        }
        ("jdk/internal/loader/BootLoader", "setBootLoaderUnnamedModule0") => {
            bind(|module: Obj| Loader::boot().unnamed_module.object.set(Some(module)))
        }
        ("jdk/internal/loader/BootLoader", "getSystemPackageNames") => bind(|thread: Env| {
            thread.new_string_array(boot_classes().map(Class::package_name).collect::<std::collections::BTreeSet<_>>())
        }),
        ("jdk/internal/loader/BootLoader", "getSystemPackageLocation") => bind(|package: String| {
            let module = boot_classes().find(|class| class.package_name() == package)?.module();
            Some(module.origin.lock().1.clone().unwrap_or_else(|| "flatjvm".into()))
        }),
        _ => None,
    }
}

/// Those that the boot loader found itself. A proxy's module is named, but has no location.
fn boot_classes() -> impl Iterator<Item = &'static Class> {
    let is_located = |module: &Module| module.name.is_none() || module.origin.lock().1.is_some();
    let lasting = Class::all().into_iter().filter(|class| class.loader.is_boot() && !class.can_be_unloaded());
    lasting.filter(move |class| class.file().is_some() && is_located(class.module()))
}

fn class_loader(name: &str) -> Option<Raw> {
    match name {
        "defineClass0" => bind(define_for_lookup),
        "defineClass1" => bind(define),
        "defineClass2" => bind(define_from_buffer),
        "findBootstrapClass" => bind(|thread: Env, name: Option<String>| {
            internal(name).map_or(Ok(None), |name| Loader::boot().try_load(thread, &name))
        }),
        "findLoadedClass0" => bind(|loader: &'static Loader, name: Option<String>| loader.find(&internal(name)?)),
        "retrieveDirectives" => bind(assertion_directives),
        _ => None,
    }
}

fn for_name(thread: Env, name: String, initializes: bool, loader: &'static Loader) -> Result<&'static Class> {
    let internal = name.replace('.', "/");
    let is_malformed = name.contains('/') || name.is_empty() || !name.starts_with('[') && name.contains([';', '[']);
    let found = if is_malformed { None } else { loader.try_load(thread, &internal)? };
    let missing =
        || thread.throw("java/lang/ClassNotFoundException", if name.contains('/') { &name } else { &internal });
    let class = found.ok_or_else(missing)?;
    if initializes {
        class.initialize(thread)?;
    }
    Ok(class)
}

fn define(thread: Env, loader: &'static Loader, request: Request, source: Option<String>) -> Result<&'static Class> {
    let (name, source) = (request.name.as_deref(), source.as_deref());
    let definition = Definition { name, source, protection_domain: request.domain, ..Default::default() };
    thread.define_class(loader, request.bytes, &definition)
}

/// A direct buffer, a start and a length, which the library has checked.
struct BufferBytes(Box<[u8]>);

arguments! {
    BufferBytes = |source| {
        let address = crate::heap::Address(Obj::take(source)?.at(offset!("java/nio/Buffer", "address")).load());
        let (start, length) = (i32::take(source)? as usize, i32::take(source)? as usize);
        BufferBytes((*(address + start).slice::<u8>(length)).into())
    };
}

fn define_from_buffer(
    thread: Env,
    loader: &'static Loader,
    name: Option<String>,
    bytes: BufferBytes,
    domain: Option<Handle>,
    source: Option<String>,
) -> Result<&'static Class> {
    define(thread, loader, Request { name: internal(name), bytes: bytes.0, domain }, source)
}

fn define_for_lookup(
    thread: Env,
    loader: &'static Loader,
    lookup: &'static Class,
    request: Request,
    initializes: bool,
    flags: i32,
    class_data: Option<Handle>,
) -> Result<&'static Class> {
    let definition = Definition {
        name: request.name.as_deref(),
        protection_domain: request.domain,
        source: Some("__JVM_LookupDefineClass__"),
        is_hidden: flags & HIDDEN != 0,
        is_weak: flags & (HIDDEN | STRONG) == HIDDEN,
        nest_host: (flags & NESTMATE != 0).then(|| lookup.nest_host(thread)).transpose()?,
        class_data,
    };
    let class = thread.define_class(loader, request.bytes, &definition)?;
    if initializes { class.initialize(thread) } else { class.link(thread) }.map(|()| class)
}

fn module(name: &str) -> Option<Raw> {
    fn export(from: Obj, package: Name, audience: Audience) {
        Module::loader_of(from).package(&package.0).inspect(|package| package.exports.add(audience));
    }
    match name {
        "defineModule0" => bind(define_module),
        "addReads0" => bind(|from: &'static Module, to: Option<Obj>| {
            from.reads.add(to.map_or(Audience::AllUnnamed, |to| Audience::Module(Module::of(to))));
        }),
        "addExports0" => bind(|from, package, to: &'static Module| export(from, package, Audience::Module(to))),
        "addExportsToAll0" => bind(|from, package| export(from, package, Audience::Everyone)),
        "addExportsToAllUnnamed0" => bind(|from, package| export(from, package, Audience::AllUnnamed)),
        _ => None,
    }
}

fn define_module(
    thread: Env,
    object: Obj,
    is_open: bool,
    version: Option<String>,
    location: Option<String>,
    packages: Option<Obj>,
) -> Result<()> {
    let name = object.at(offset!("java/lang/Module", "name")).load_ref().map(strings::to_rust).unwrap_or_default();
    let packages = packages.into_iter().flat_map(references_in).flatten();
    let packages: Vec<_> = packages.map(|package| strings::to_rust(package).replace('.', "/")).collect();
    let is_reserved = |package: &&String| *package == "java" || package.starts_with("java/");
    if let Some(package) = packages.iter().find(is_reserved).filter(|_| !Module::loader_of(object).is_privileged()) {
        let message = format!("Class loader tried to define prohibited package name: {}", package.replace('/', "."));
        return Err(thread.throw(ILLEGAL_ARGUMENT, message));
    }
    let module = Module::define(object, &name, is_open, &packages).map_err(|package| {
        let message = format!("Package {} for module {name} is already in another module", package.replace('/', "."));
        thread.throw("java/lang/IllegalStateException", message)
    })?;
    *module.origin.lock() = (version, location);
    Ok(())
}

/// The last switch with this name.
fn assertion_switch(name: &str) -> Option<bool> {
    vm().options.assertions.iter().rfind(|(other, _)| other == name).map(|&(_, enabled)| enabled)
}

fn wants_assertions(class: &'static Class) -> bool {
    let default =
        if class.loader.is_boot() { vm().options.system_assertions } else { assertion_switch("") == Some(true) };
    if vm().options.assertions.is_empty() {
        return default;
    }
    let (name, package) = (class.to_string(), class.package_name().replace('/', "."));
    let mut packages = std::iter::successors(Some(package.as_str()), |it| it.rsplit_once('.').map(|(outer, _)| outer));
    let for_package = || packages.find_map(|package| assertion_switch(&format!("{package}...")));
    assertion_switch(&name).or_else(for_package).unwrap_or(default)
}

fn assertion_directives(thread: Env) -> Result<Handle> {
    const DIRECTIVES: &str = "java/lang/AssertionStatusDirectives";
    let directives = thread.construct(DIRECTIVES, "()V", &[])?;
    let offset = |field| crate::class::loader::boot_field_offset(DIRECTIVES, field);
    directives.set(offset("deflt"), u8::from(assertion_switch("") == Some(true)));
    for (names, switches, are_packages) in [("classes", "classEnabled", false), ("packages", "packageEnabled", true)] {
        let all = vm().options.assertions.iter();
        let chosen = all.filter(|(name, _)| !name.is_empty() && name.ends_with("...") == are_packages);
        let (texts, enabled): (Vec<_>, Vec<_>) =
            chosen.map(|(name, enabled)| (name.trim_end_matches("..."), u8::from(*enabled))).unzip();
        directives.set_ref(offset(names), thread.new_string_array(texts)?);
        directives.set_ref(offset(switches), thread.new_primitive_array(BasicType::Boolean, &enabled)?);
    }
    Ok(directives)
}
