//! Tests of the crate's public interface. Those that need a JDK 25 find it through `JAVA_HOME`.

mod arithmetic;
mod construction;
mod decoding;
mod format;
mod image;
mod mutation;
mod null_pointer;
mod shuffles;
mod support;
mod values;
mod verification;
