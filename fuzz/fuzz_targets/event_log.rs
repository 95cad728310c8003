//! Any bytes are refused as an event log, or else are read.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = flatjvm_report::read(bytes);
});
