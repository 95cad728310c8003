//! Where a method's instructions and blocks begin, and which return addresses matter there.
//!
//! The decoder and type inference both treat subroutines by visiting a block once for each set of return
//! addresses that reaches it. Forgetting the addresses that no `ret` can read keeps those sets few.

use crate::bytecode::{self, Fault, Op};
use crate::{ClassFile, Code, Error, ErrorKind, Member};

/// Bounds the work on one method, since several analyses are worse than linear on contrived code.
pub(crate) struct Budget(usize);

impl Budget {
    pub fn new() -> Self {
        Self(1 << 28)
    }

    /// A unit is a step of a simple loop, or a byte that is kept.
    pub fn spend(&mut self, units: usize) -> Result<(), Fault> {
        self.0 = self.0.checked_sub(units).ok_or("Method is too complex")?;
        Ok(())
    }
}

impl ClassFile {
    #[cold]
    pub(crate) fn verify_error(&self, method: &Member, bci: usize, reason: &str) -> Error {
        let (class, name, descriptor) = (self.name(), self.utf8(method.name), self.utf8(method.descriptor));
        Error { kind: ErrorKind::Verify, message: format!("{reason} in {class}.{name}{descriptor} at bytecode {bci}") }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Marks: u8 {
        const INSTRUCTION = 1;
        /// Starts a block. A block lies wholly inside or outside each try range.
        const LEADER = 2;
        /// Reached other than by an exception.
        const ENTERED = 4;
        /// Named by a jump.
        const TARGET = 8;
    }
}

pub(crate) struct Outline {
    /// One for each byte of code, and one for its end.
    marks: Vec<Marks>,
    pub has_subroutines: bool,
    /// For each slot that a `ret` names, the offsets from which that `ret` can read what the slot now holds.
    awaited: Vec<(u16, Vec<bool>)>,
}

impl Outline {
    /// Checks that every instruction is well formed and that all targets and ranges fall on instructions.
    pub fn of(code: &Code, budget: &mut Budget) -> Result<Self, (usize, Fault)> {
        let length = code.bytecode.len();
        if !(1..=usize::from(u16::MAX)).contains(&length) {
            return Err((0, "Invalid method Code length"));
        }
        let mut marks = vec![Marks::empty(); length + 1];
        marks[0] = Marks::LEADER | Marks::ENTERED;
        let (mut bci, mut has_subroutines) = (0, false);
        while bci < length {
            let (op, next) = bytecode::read(code.bytecode, bci).map_err(|fault| (bci, fault))?;
            marks[bci] |= Marks::INSTRUCTION;
            // The end stands for every target outside the code.
            op.targets(|target| marks[target.min(length)] |= Marks::LEADER | Marks::ENTERED | Marks::TARGET);
            marks[next] |= match op {
                Op::If { .. } | Op::Jsr(_) => Marks::LEADER | Marks::ENTERED,
                _ if op.falls_through() => Marks::ENTERED,
                _ => Marks::LEADER,
            };
            has_subroutines |= matches!(op, Op::Jsr(_) | Op::Ret(_));
            bci = next;
        }
        let mut outline = Self { marks, has_subroutines, awaited: Vec::new() };
        if outline.marks.iter().any(|marks| marks.contains(Marks::TARGET) && !marks.contains(Marks::INSTRUCTION)) {
            return Err((outline.find_bad_jump(code), "Illegal target of jump or branch"));
        }
        for range in code.try_ranges() {
            let ends_well = range.end == length || outline.is(range.end, Marks::INSTRUCTION);
            if !outline.is(range.start, Marks::INSTRUCTION) || !ends_well || range.start >= range.end {
                return Err((range.start, "Illegal exception table range"));
            } else if !outline.is(range.target, Marks::INSTRUCTION) {
                return Err((range.target, "Illegal exception table handler"));
            }
            for bci in [range.start, range.end, range.target] {
                outline.marks[bci] |= Marks::LEADER;
            }
        }
        if has_subroutines {
            outline.trace_return_addresses(code, budget).map_err(|fault| (0, fault))?;
        }
        Ok(outline)
    }

    fn find_bad_jump(&self, code: &Code) -> usize {
        let check = |target| if self.is(target, Marks::INSTRUCTION) { Ok(()) } else { Err(()) };
        let mut operations = bytecode::operations(code.bytecode);
        operations.find(|(_, op, _)| op.try_targets(check).is_err()).map_or(0, |(bci, ..)| bci)
    }

    #[inline]
    pub fn is(&self, bci: usize, marks: Marks) -> bool {
        self.marks.get(bci).is_some_and(|found| found.contains(marks))
    }

    /// Whether a return address in `slot` can still be used.
    pub fn awaits_ret(&self, slot: u16, bci: usize) -> bool {
        self.awaited.iter().any(|(awaited, places)| *awaited == slot && places[bci])
    }

    /// Walks back from each `ret` to the stores that feed it, supposing that any `ret` may return to any `jsr`.
    fn trace_return_addresses(&mut self, code: &Code, budget: &mut Budget) -> Result<(), Fault> {
        let length = code.bytecode.len();
        let any_ret = length + 1;
        let mut predecessors = vec![Vec::new(); length + 2];
        let mut stores = vec![0..0; length + 2];
        let mut rets = Vec::new();
        for (bci, op, next) in bytecode::operations(code.bytecode) {
            op.targets(|target| predecessors[target].push(bci));
            match op {
                Op::Jsr(_) => predecessors[next].push(any_ret),
                Op::Ret(slot) => {
                    predecessors[any_ret].push(bci);
                    rets.push((slot, bci));
                }
                // A store may change the set of return addresses, which is fixed within a block.
                Op::Store(..) => self.marks[next] |= Marks::LEADER,
                _ => {}
            }
            if op.falls_through() {
                predecessors[next].push(bci);
            }
            stores[bci] = op.stored_slots();
        }
        let mut ranges: Vec<_> = code.try_ranges().collect();
        ranges.sort_unstable_by_key(|range| range.target);
        rets.sort_unstable();
        for rets in rets.chunk_by(|a, b| a.0 == b.0) {
            budget.spend(16 * length)?;
            let slot = rets[0].0;
            let mut places = vec![false; length + 2];
            let mut pending: Vec<_> = rets.iter().map(|&(_, bci)| bci).collect();
            while let Some(bci) = pending.pop() {
                if std::mem::replace(&mut places[bci], true) {
                    continue;
                }
                pending.extend(predecessors[bci].iter().filter(|&&from| !stores[from].contains(&slot.into())));
                let first = ranges.partition_point(|range| range.target < bci);
                for range in ranges[first..].iter().take_while(|range| range.target == bci) {
                    budget.spend(8 * (range.end - range.start))?;
                    pending.extend((range.start..range.end).filter(|&from| self.is(from, Marks::INSTRUCTION)));
                }
            }
            self.awaited.push((slot, places));
        }
        Ok(())
    }
}
