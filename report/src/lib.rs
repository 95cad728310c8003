//! What the VM tells about itself: the events, their log and their text forms.
//!
//! This crate knows nothing else of the VM. `docs/event-log.md` describes the format.

mod event;
mod reader;
mod sink;
mod text;

pub use event::{DeoptReason, Event, FORMAT, LoopChecks, Position, Record};
pub use reader::{ReadError, read};
pub use sink::{Destination, Sink, SinkOptions};
