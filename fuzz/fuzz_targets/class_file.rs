//! Any bytes are refused, or else parse, verify and decode to sound code.

#![no_main]

#[path = "../../classfile/tests/classfile/support/invariants.rs"]
mod invariants;

use flatjvm_classfile::{ClassFile, Error, Hierarchy, Subject, Trust, verify};

/// Every class exists and extends every other, which lets the most code through to the decoder.
struct Permissive;

impl Hierarchy for Permissive {
    fn is_hidden(&self) -> bool {
        false
    }

    fn is_preview_enabled(&self) -> bool {
        false
    }

    fn is_interface(&mut self, _: Subject) -> Result<bool, Error> {
        Ok(false)
    }

    fn is_subclass(&mut self, _: Subject, _: Subject) -> Result<bool, Error> {
        Ok(true)
    }

    fn is_protected_elsewhere(&mut self, _: &str, _: &str, _: &str) -> Result<bool, Error> {
        Ok(false)
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    invariants::exercise(bytes, Trust::Untrusted, |class: &ClassFile| verify(class, &mut Permissive).is_ok());
});
