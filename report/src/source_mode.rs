//! Leaves out the run of javac with which a source file is launched.

use std::collections::HashSet;

use crate::Event;

/// Holds back events until [`Event::Main`], and afterwards those about work that was asked for before it.
#[derive(Default)]
pub struct LauncherFilter {
    has_begun: bool,
    queued: HashSet<String>,
    compiled: HashSet<u32>,
}

impl LauncherFilter {
    pub fn admits(&mut self, event: &Event) -> bool {
        self.has_begun |= *event == Event::Main;
        match event {
            Event::Start { .. } | Event::Launch(_) | Event::Exit { .. } => true,
            _ if !self.has_begun => false,
            Event::Queue { method, .. } => {
                self.queued.insert(method.clone());
                true
            }
            Event::Compile { id, method, .. } => self.queued.contains(method) && self.compiled.insert(*id),
            Event::Bailout { method, .. } => self.queued.contains(method),
            Event::Deopt { compile_id, .. }
            | Event::Invalidate { compile_id, .. }
            | Event::BrokenAssumption { compile_id, .. }
            | Event::Osr { compile_id }
            | Event::Ir { compile_id, .. }
            | Event::Code { compile_id, .. } => self.compiled.contains(compile_id),
            _ => true,
        }
    }
}
