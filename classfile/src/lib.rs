//! Class files: bytes in, checked classes and decoded methods out.

#![forbid(unsafe_code)]

pub mod arithmetic;
mod attributes;
mod bytecode;
mod class;
mod construction;
mod decode;
pub mod decoded;
pub mod descriptor;
mod display;
pub mod edit;
mod effects;
mod error;
mod flow;
mod format;
mod identity;
mod listing;
mod liveness;
mod null_pointer;
mod outline;
mod pool;
mod reader;
mod verify;

pub use attributes::{Code, EnclosingMethod, InnerClass, MethodParameter};
pub use class::{
    AccessFlags, Attributes, ClassFile, Member, NEWEST_VERSION, OLDEST_VERSION, PREVIEW_MINOR, Trust, VALUE_VERSIONS,
    may_declare_values,
};
pub use decoded::*;
pub use error::{Error, ErrorKind};
pub use identity::{IdentityUse, Reliance};
pub use liveness::Liveness;
pub use pool::{Constant, MemberRef};
pub use verify::{Hierarchy, Subject, verify};
