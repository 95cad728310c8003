//! Bytecode to the register form.
//!
//! Blocks are translated as they are reached, once for each set of pending return addresses, which drops dead
//! code and inlines subroutines. Until they are laid out, a jump's `Pc` is the number of its target block.
//! Types are the verifier's business: ill-typed code gives an error or nonsense, but never a panic.

mod layout;
mod registers;
mod translate;

use crate::bytecode::{self, Fault, Op};
use crate::outline::{Budget, Marks, Outline};
use crate::{AccessFlags, BasicType, ClassFile, Code, Decoded, Error, Instruction, Kind, Member, Pc, Reg, descriptor};
use layout::{Coverage, Span};
use registers::{Place, Registers, Value};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

/// Far more than 64 KB of bytecode needs, unless subroutines multiply it.
const MOST_INSTRUCTIONS: usize = 1 << 18;

/// Pairs of a place and the return address that it holds, sorted.
type ReturnAddresses = Vec<(u16, u16)>;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Context {
    in_locals: ReturnAddresses,
    on_stack: ReturnAddresses,
}

struct Block {
    bci: usize,
    context: usize,
    stack: SmallVec<Kind, 8>,
    /// The block that holds the `Catch` for it, if it is a handler: itself or a stub that jumps to it.
    catcher: Option<Pc>,
}

struct Decoder<'a> {
    class: &'a ClassFile,
    code: Code<'a>,
    outline: Outline,
    result: Option<BasicType>,
    lock: Option<Reg>,
    registers: Registers,

    blocks: Vec<Block>,
    /// Where each block's instructions are, by the same index.
    spans: Vec<Span>,
    coverage: Vec<Coverage>,
    pending: BinaryHeap<Reverse<(usize, usize, Pc)>>,
    /// The block at each offset when no return address is pending.
    plain_blocks: Vec<Option<Pc>>,
    subroutine_blocks: HashMap<(usize, usize), Pc>,
    /// Context 0 is the empty one, and is not stored.
    contexts: Vec<Context>,
    context_numbers: HashMap<Context, usize>,

    // About the block being translated.
    return_addresses: ReturnAddresses,
    block_start: usize,
    is_in_try: bool,
    /// Where its method exit begins, which no handler covers.
    exit_start: Option<usize>,
}

impl ClassFile {
    pub fn decode(&self, method: &Member) -> Result<Decoded, Error> {
        let code = self.code(method).ok_or_else(|| self.verify_error(method, 0, "No code"))?;
        let mut budget = Budget::new();
        let outline = Outline::of(&code, &mut budget).map_err(|(bci, fault)| self.verify_error(method, bci, fault))?;
        let mut decoder = Decoder {
            class: self,
            code,
            outline,
            result: descriptor::basic_type(descriptor::result(self.utf8(method.descriptor))),
            lock: None,
            registers: Registers::new(code.max_locals, code.bytecode.len(), budget),
            blocks: Vec::new(),
            spans: Vec::new(),
            coverage: Vec::new(),
            pending: BinaryHeap::new(),
            plain_blocks: vec![None; code.bytecode.len()],
            subroutine_blocks: HashMap::new(),
            contexts: Vec::new(),
            context_numbers: HashMap::new(),
            return_addresses: Vec::new(),
            block_start: 0,
            is_in_try: false,
            exit_start: None,
        };
        decoder.run(method).map_err(|fault| self.verify_error(method, decoder.registers.bci, fault))?;
        Ok(layout::lay_out(decoder.registers, &decoder.spans, decoder.coverage))
    }
}

impl Decoder<'_> {
    fn run(&mut self, method: &Member) -> Result<(), Fault> {
        let is_static = method.flags.contains(AccessFlags::STATIC);
        let mut slot = 0;
        let receiver = (!is_static).then_some(1);
        for slots in
            receiver.into_iter().chain(descriptor::parameter_kinds(self.class.utf8(method.descriptor)).map(Kind::slots))
        {
            self.registers.local(slot)?;
            slot = slot.saturating_add(slots as u16);
        }
        let entry = self.edge(0)?;
        if method.flags.contains(AccessFlags::SYNCHRONIZED) {
            let (dst, kind) = (self.registers.allocate()?, Kind::Ref);
            let fetch = match is_static {
                true => Instruction::LoadConstant { dst, kind, index: self.class.this_class },
                false => Instruction::Move { dst, kind, src: Reg(0) },
            };
            self.lock = Some(dst);
            self.stub(Span::FIRST, [fetch, Instruction::MonitorEnter { object: dst }], Some(entry));
        }
        let mut throwing_blocks = Vec::new();
        while let Some(Reverse((_, _, block))) = self.pending.pop() {
            if self.translate_block(block)? && self.lock.is_some() {
                throwing_blocks.push(block);
            }
        }
        if let Some(object) = self.lock.filter(|_| !throwing_blocks.is_empty()) {
            self.registers.bci = 0;
            let dst = self.registers.temporary(0)?;
            let unlock = [
                Instruction::Catch { dst },
                Instruction::MonitorExit { object },
                Instruction::Throw { exception: dst },
            ];
            let catcher = self.stub(Span::LAST, unlock, None);
            let rank = usize::MAX;
            self.coverage.extend(throwing_blocks.into_iter().map(|block| Coverage {
                rank,
                block,
                catcher,
                class: None,
            }));
        }
        Ok(())
    }

    /// Adds a block that has no bytecode.
    fn stub<const N: usize>(&mut self, order: (usize, usize), body: [Instruction; N], next: Option<Pc>) -> Pc {
        let start = self.registers.instructions.len();
        body.into_iter().for_each(|instruction| self.registers.emit(instruction));
        self.blocks.push(Block { bci: 0, context: 0, stack: SmallVec::new(), catcher: None });
        self.spans.push(Span { order, start, covered_end: start, end: start + N, next, last_bci: self.registers.bci });
        Pc(self.blocks.len() as u32 - 1)
    }

    /// Says whether the block can throw.
    fn translate_block(&mut self, block: Pc) -> Result<bool, Fault> {
        let number = block.0 as usize;
        let Block { bci: first_bci, context, catcher, .. } = self.blocks[number];
        let Context { in_locals, on_stack } =
            context.checked_sub(1).map(|at| self.contexts[at].clone()).unwrap_or_default();
        self.registers.clear();
        for (depth, &kind) in self.blocks[number].stack.iter().enumerate() {
            let place = match on_stack.binary_search_by_key(&depth, |&(at, _)| at.into()) {
                Ok(found) => Place::ReturnAddress(on_stack[found].1),
                Err(_) => Place::Temporary(self.registers.temporary(depth)?),
            };
            self.registers.push(Value::new(kind, place));
        }
        self.registers.budget.spend(self.code.try_ranges().len())?;
        self.is_in_try = self.code.try_ranges().any(|range| range.covers(first_bci));
        self.return_addresses.clone_from(&in_locals);
        self.exit_start = None;
        let start = self.registers.instructions.len();
        self.block_start = start;
        self.registers.bci = first_bci;
        if catcher == Some(block) {
            let dst = self.registers.temporary(0)?;
            self.registers.emit(Instruction::Catch { dst });
        }

        let next = self.translate_from(first_bci)?;
        let end = self.registers.instructions.len();
        if end + self.blocks.len() > MOST_INSTRUCTIONS {
            return Err("Method is too large once its subroutines are inlined");
        }
        let covered_end = self.exit_start.unwrap_or(end);
        let order = (context + 1, first_bci);
        self.spans[number] = Span { order, start, covered_end, end, next, last_bci: self.registers.bci };
        let can_throw = self.registers.instructions[start..covered_end].iter().any(Instruction::can_throw);
        if can_throw && self.is_in_try {
            self.return_addresses = in_locals;
            self.reach_handlers(block, first_bci)?;
        }
        Ok(can_throw)
    }

    fn reach_handlers(&mut self, block: Pc, bci: usize) -> Result<(), Fault> {
        self.registers.clear();
        let dst = self.registers.push_result(BasicType::Ref)?;
        for (rank, range) in self.code.try_ranges().enumerate().filter(|(_, range)| range.covers(bci)) {
            self.registers.budget.spend(64)?;
            let handler = self.edge(range.target)?;
            let known = self.blocks[handler.0 as usize].catcher;
            let catcher = match known {
                Some(catcher) => catcher,
                None if self.can_catch_in_place(range.target)? => handler,
                None => {
                    self.registers.bci = range.target;
                    self.stub(Span::STUBS, [Instruction::Catch { dst }, Instruction::Jump { target: handler }], None)
                }
            };
            self.blocks[handler.0 as usize].catcher = Some(catcher);
            self.coverage.push(Coverage { rank, block, catcher, class: range.class });
            if range.class.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Whether only exceptions reach a handler, and only from before it: a loop must contain a backward jump.
    fn can_catch_in_place(&mut self, handler: usize) -> Result<bool, Fault> {
        self.registers.budget.spend(self.code.try_ranges().len())?;
        // javac lets a `finally` handler cover its own first store.
        let limit = match bytecode::read(self.code.bytecode, handler)? {
            (Op::Store(..), next) => next,
            _ => handler,
        };
        let comes_last = self.code.try_ranges().all(|range| range.target != handler || range.end <= limit);
        Ok(comes_last && !self.outline.has_subroutines && !self.outline.is(handler, Marks::ENTERED))
    }

    /// The block that continues at `bci` with the present stack, which must be settled.
    fn edge(&mut self, bci: usize) -> Result<Pc, Fault> {
        let context = if self.outline.has_subroutines { self.context_at(bci)? } else { 0 };
        self.registers.budget.spend(4 * self.registers.stack().len())?;
        let fresh = Pc(self.blocks.len() as u32);
        let block = match context {
            0 => *self.plain_blocks.get_mut(bci).ok_or("Control flow falls through code end")?.get_or_insert(fresh),
            _ => *self.subroutine_blocks.entry((context, bci)).or_insert(fresh),
        };
        let kinds = self.registers.stack().iter().map(|value| value.kind());
        if block == fresh {
            self.blocks.push(Block { bci, context, stack: kinds.collect(), catcher: None });
            self.spans.push(Span::default());
            self.pending.push(Reverse((context, bci, block)));
        } else if !kinds.eq(self.blocks[block.0 as usize].stack.iter().copied()) {
            return Err("Inconsistent stack at branch target");
        }
        Ok(block)
    }

    fn context_at(&mut self, bci: usize) -> Result<usize, Fault> {
        self.registers.budget.spend(256 * (1 + self.return_addresses.len() + self.registers.stack().len()))?;
        let in_locals = self.return_addresses.iter().copied().filter(|&(slot, _)| self.outline.awaits_ret(slot, bci));
        let on_stack = self.registers.stack().iter().enumerate().filter_map(|(depth, value)| match value.place {
            Place::ReturnAddress(address) => Some((depth as u16, address)),
            _ => None,
        });
        let context = Context { in_locals: in_locals.collect(), on_stack: on_stack.collect() };
        if context == Context::default() {
            return Ok(0);
        }
        Ok(*self.context_numbers.entry(context).or_insert_with_key(|context| {
            self.contexts.push(context.clone());
            self.contexts.len()
        }))
    }
}
