//! The runtime.

pub mod options;

use std::ffi::OsString;

pub use options::{Mode, Options, Program, Stream};

/// Why the VM could not start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BootError(String);

/// Boots the VM, runs the program to its end and gives the exit code.
pub fn launch(_options: Options, _program: Program, _arguments: Vec<OsString>) -> Result<i32, BootError> {
    Err(BootError("this build cannot boot Java".into()))
}
