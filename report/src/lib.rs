//! What the VM tells about itself: the events, their log, and everything that is made from a log.
//!
//! This crate knows nothing else of the VM. `docs/event-log.md` describes the format.

mod analysis;
mod assembly;
mod details;
mod event;
mod optimization;
mod reader;
mod sink;
mod source_mode;
mod text;

pub use analysis::{Form, Report, ReportError, compare_logs, default_report, write_report};
pub use assembly::disassemble;
pub use details::*;
pub use event::{DeoptReason, Event, FORMAT, LoopChecks, Position, Record};
pub use optimization::{Action, KeptCheck, Obstacle, Optimization};
pub use reader::{ReadError, read};
pub use sink::{Destination, Sink, SinkOptions};
