//! flatjvm's own Java classes, and the changes that tie the JDK's to them.

use classfile::edit::{self, Edit, Observed, Use};

use crate::vm;

pub const IDENTITY_EXCEPTION: &str = "java/lang/IdentityException";
pub const VALUE_SUPPORT: &str = "jdk/internal/misc/ValueSupport";
pub const VALUE_LOOKUP: &str = "java/lang/invoke/ValueLookup";
pub const VALUE_ARRAYS: &str = "jdk/internal/value/ValueClass";
const VALUE_ACCESS_FLAGS: &str = "jdk/internal/reflect/ValueAccessFlags";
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
const PREVIEW_CLASSES: Classes = embed!(
    "java/lang/invoke/ValueLookup",
    "java/lang/invoke/ValueLookup$StrictStatic",
    "jdk/internal/reflect/ValueAccessFlags",
    "jdk/internal/value/ValueClass"
);
const COMPILER_CLASSES: Classes = embed!(
    "com/sun/tools/javac/comp/ValueAttr",
    "com/sun/tools/javac/comp/ValueAttr$1",
    "com/sun/tools/javac/launcher/EarlyConstruction",
    "com/sun/tools/javac/launcher/EarlyConstruction$Constructor",
    "com/sun/tools/javac/launcher/EarlyConstruction$Copier",
    "com/sun/tools/javac/launcher/EarlyConstruction$Uses",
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
    let preview_classes = if vm().options.enable_preview { PREVIEW_CLASSES } else { &[] };
    [API_CLASSES, BASE_CLASSES, preview_classes].into_iter().find_map(|classes| find(classes, name))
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

const ACCESS_FLAG: &[Edit] = &[
    Edit::AddConstant { name: "IDENTITY" },
    Edit::AddConstant { name: "STRICT_INIT" },
    Edit::Filter { member: Use::StaticCall("$values"), hook: "addConstants" },
];
const PARSE_FLAGS: Edit = Edit::Redirect(Use::VirtualCall("parseAccessFlags"));

const LOOKUP: &[Edit] = &[
    Edit::Redirect(Use::StaticCall("validateAndFindInternalName")),
    Edit::Redirect(Use::StaticCall("makeFieldHandle")),
];

const GET_TASK: &[Edit] = &[Edit::Redirect(Use::VirtualCall("getTask"))];

/// A class of the JDK, the class of its hooks, and its edits.
type Amendment = (&'static str, &'static str, &'static [Edit]);

const AMENDMENTS: &[Amendment] = &[
    ("java/lang/Class", VALUE_SUPPORT, &[query("isValue")]),
    ("java/lang/reflect/Field", VALUE_SUPPORT, &[query("isStrictInit")]),
    ("java/util/Objects", VALUE_SUPPORT, OBJECTS),
    (
        "java/lang/ref/Reference",
        IDENTITY_EXCEPTION,
        &[observe(Use::Store("referent"), Observed::Operand(1), "requireIdentity")],
    ),
    ("java/io/ObjectInputStream", VALUE_SUPPORT, OBJECT_INPUT),
    ("com/sun/tools/javac/launcher/MemoryContext", VALUE_COMPILATION, GET_TASK),
    ("com/sun/tools/javac/launcher/ProgramDescriptor", VALUE_COMPILATION, GET_TASK),
];

/// What only JEP 401 class files need, and what a program that opts into nothing could notice.
const PREVIEW_AMENDMENTS: &[Amendment] = &[
    ("java/lang/Class", VALUE_ACCESS_FLAGS, &[PARSE_FLAGS]),
    ("java/lang/reflect/Field", VALUE_ACCESS_FLAGS, &[PARSE_FLAGS, Edit::Redirect(Use::StaticCall("toString"))]),
    ("java/lang/reflect/AccessFlag", VALUE_ACCESS_FLAGS, ACCESS_FLAG),
    (
        "jdk/internal/reflect/ReflectionFactory",
        VALUE_ACCESS_FLAGS,
        &[Edit::Redirect(Use::StaticCall("isSupportedClassFileVersion"))],
    ),
    (
        "java/io/ObjectOutputStream",
        VALUE_SUPPORT,
        &[observe(Use::VirtualCall("checkSerialize"), Observed::Operand(0), "willSerialize")],
    ),
    (
        "java/lang/invoke/DirectMethodHandle",
        VALUE_LOOKUP,
        &[observe(Use::VirtualCall("ensureInitialized"), Observed::Operand(0), "willUseEarly")],
    ),
    ("java/lang/invoke/MethodHandles$Lookup", VALUE_LOOKUP, LOOKUP),
    (
        "jdk/internal/module/Builder",
        VALUE_SUPPORT,
        &[Edit::Filter { member: Use::Load("packages"), hook: "addValuePackage" }],
    ),
];

/// A class file of the JDK, as flatjvm runs it. Being bytecode, the changes hold in both tiers.
pub fn amend(name: &str, bytes: Box<[u8]>) -> Box<[u8]> {
    let preview = if vm().options.enable_preview { PREVIEW_AMENDMENTS } else { &[] };
    let amendments = AMENDMENTS.iter().chain(preview).filter(|(class, ..)| *class == name);
    // Parsing the original reports whatever is wrong with it.
    amendments.fold(bytes, |bytes, (_, hooks, edits)| edit::apply(&bytes, hooks, edits).unwrap_or(bytes))
}
