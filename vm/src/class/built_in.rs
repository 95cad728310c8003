//! flatjvm's own Java classes, and the changes that tie the JDK's to them.

use classfile::edit::{self, Edit, Observed, Use};

use crate::vm;

pub const IDENTITY_EXCEPTION: &str = "java/lang/IdentityException";
pub const VALUE_SUPPORT: &str = "jdk/internal/misc/ValueSupport";
const VALUE_COMPILATION: &str = "com/sun/tools/javac/launcher/ValueCompilation";

/// Internal names, with their class files.
type Classes = &'static [(&'static str, &'static [u8])];

macro_rules! embed {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../java/classes/", $name, ".class")))),*]
    };
}

/// What programs compile against.
pub const API_CLASSES: Classes =
    embed!("flatjvm/Jit", "flatjvm/NullRestricted", "flatjvm/ValueClass", "flatjvm/Values");
const BASE_CLASSES: Classes = embed!("java/lang/IdentityException", "jdk/internal/misc/ValueSupport");
const COMPILER_CLASSES: Classes = embed!(
    "com/sun/tools/javac/launcher/ValueApiFiles",
    "com/sun/tools/javac/launcher/ValueApiFiles$Served",
    "com/sun/tools/javac/launcher/ValueCompilation",
    "com/sun/tools/javac/launcher/ValueSyntax",
    "com/sun/tools/javac/launcher/ValueSyntax$Marker"
);

fn find(classes: Classes, name: &str) -> Option<&'static [u8]> {
    classes.iter().find(|class| class.0 == name).map(|class| class.1)
}

/// One that the boot loader defines.
pub fn boot_class(name: &str) -> Option<&'static [u8]> {
    find(API_CLASSES, name).or_else(|| find(BASE_CLASSES, name))
}

/// One that joins the module `jdk.compiler`, in the application loader.
pub fn compiler_class(name: &str) -> Option<&'static [u8]> {
    find(COMPILER_CLASSES, name)
}

const fn query(name: &'static str) -> Edit {
    Edit::Add { is_static: false, name, descriptor: "()Z", signature: None }
}

const fn require_identity(descriptor: &'static str, signature: &'static str) -> Edit {
    Edit::Add { is_static: true, name: "requireIdentity", descriptor, signature: Some(signature) }
}

const fn observe(member: Use, subject: Observed, hook: &'static str) -> Edit {
    Edit::Observe { member, subject, hook }
}

const OBJECTS: &[Edit] = &[
    Edit::Add { is_static: true, name: "hasIdentity", descriptor: "(Ljava/lang/Object;)Z", signature: None },
    require_identity("(Ljava/lang/Object;)Ljava/lang/Object;", "<T:Ljava/lang/Object;>(TT;)TT;"),
    require_identity(
        "(Ljava/lang/Object;Ljava/lang/String;)Ljava/lang/Object;",
        "<T:Ljava/lang/Object;>(TT;Ljava/lang/String;)TT;",
    ),
    require_identity(
        "(Ljava/lang/Object;Ljava/util/function/Supplier;)Ljava/lang/Object;",
        "<T:Ljava/lang/Object;>(TT;Ljava/util/function/Supplier<Ljava/lang/String;>;)TT;",
    ),
];

const OBJECT_INPUT: &[Edit] = &[
    observe(Use::VirtualCall("newInstance"), Observed::Result, "willFill"),
    observe(Use::VirtualCall("readSerialData"), Observed::Operand(1), "didFill"),
    observe(Use::VirtualCall("lookupObject"), Observed::Result, "didReferBack"),
];

/// A class file of the JDK, as flatjvm runs it. Being bytecode, the changes hold in both tiers.
pub fn amend(name: &str, bytes: Box<[u8]>) -> Box<[u8]> {
    let has_strict_fields = vm().options.enable_preview;
    let (hooks, edits): (_, &[Edit]) = match name {
        "java/lang/Class" => (VALUE_SUPPORT, &[query("isValue")]),
        "java/lang/reflect/Field" => (VALUE_SUPPORT, &[query("isStrictInit")]),
        "java/util/Objects" => (VALUE_SUPPORT, OBJECTS),
        "java/lang/ref/Reference" => {
            (IDENTITY_EXCEPTION, &[observe(Use::Store("referent"), Observed::Operand(1), "requireIdentity")])
        }
        "java/io/ObjectInputStream" => (VALUE_SUPPORT, OBJECT_INPUT),
        "java/io/ObjectOutputStream" if has_strict_fields => {
            (VALUE_SUPPORT, &[observe(Use::VirtualCall("checkSerialize"), Observed::Operand(0), "willSerialize")])
        }
        "java/lang/invoke/DirectMethodHandle" if has_strict_fields => {
            (VALUE_SUPPORT, &[observe(Use::VirtualCall("ensureInitialized"), Observed::Operand(0), "willUseEarly")])
        }
        "com/sun/tools/javac/launcher/MemoryContext" | "com/sun/tools/javac/launcher/ProgramDescriptor" => {
            (VALUE_COMPILATION, &[Edit::Redirect(Use::VirtualCall("getTask"))])
        }
        _ => return bytes,
    };
    // Parsing the original reports whatever is wrong with it.
    edit::apply(&bytes, hooks, edits).unwrap_or(bytes)
}
