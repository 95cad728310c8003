//! Encodes an allocated function: its frame, its blocks, and the rare paths after them.

use std::mem::offset_of;
use std::ops::{Deref, DerefMut};

use dynasm::dynasm;
use dynasmrt::DynasmApi;
use regalloc2::{Allocation, Block, Edit, InstOrEdit, Output, RegClass};
use smallvec::SmallVec;

use super::assembler::{Alu, Assembler, Cc, Label, RSP, Rm, SCRATCH, Size, THREAD};
use super::machine::{Assigned, Function, Landing, StopPlan, WORD, location_of, place_of};
use super::stubs::LANDING_NOP;
use super::{Code, layout, stack_maps};
use crate::abi::ThreadContext;
use crate::convention::Helper;
use crate::host::Entries;
use crate::metadata::{Cause, FrameTable, Location, Origin, Stop, Stretch};

/// A method that calls no Java and has a smaller frame than this cannot overflow the stack's reserve.
const LARGEST_UNCHECKED_FRAME: usize = 1024;
/// A loop is aligned if it runs this often for each entry to the method.
const ALIGNED_FREQUENCY: f32 = 6.0;

/// A stop whose return address is not yet known.
#[derive(Clone)]
pub struct OpenStop {
    stop: Stop,
    /// Where exceptions go, if not to the interpreter.
    landing: Option<Label>,
}

type RarePath = Box<dyn FnOnce(&mut Emitter)>;

pub struct Emitter {
    assembler: Assembler,
    entries: Entries,
    pub stresses_guards: bool,
    pub stresses_polls: bool,
    frame_size: usize,
    table: FrameTable,
    stops: Vec<(Label, Stop)>,
    current_stop: Option<OpenStop>,
    successors: SmallVec<Label, 2>,
    /// The block that comes next in the code.
    following: Option<Label>,
    rare_paths: Vec<(Label, RarePath)>,
    jump_tables: Vec<(Label, Vec<Label>)>,
    unwinding: Option<Label>,
    /// `None` unless origins were asked for.
    stretches: Option<Vec<(Label, Stretch)>>,
}

impl Deref for Emitter {
    type Target = Assembler;

    fn deref(&self) -> &Assembler {
        &self.assembler
    }
}

impl DerefMut for Emitter {
    fn deref_mut(&mut self) -> &mut Assembler {
        &mut self.assembler
    }
}

pub fn emit(
    function: &Function,
    output: &Output,
    table: FrameTable,
    entries: Entries,
    options: &crate::Options,
) -> Code {
    let slots = output.num_spillslots * WORD;
    // With the return address, a frame that calls keeps the stack aligned as C needs it.
    let frame_size = if function.calls_java || function.calls_c { slots | WORD } else { slots };
    let mut e = Emitter {
        assembler: Assembler::default(),
        entries,
        stresses_guards: options.stresses_guards,
        stresses_polls: options.stresses_polls,
        frame_size,
        table,
        stops: Vec::new(),
        current_stop: None,
        successors: SmallVec::new(),
        following: None,
        rare_paths: Vec::new(),
        jump_tables: Vec::new(),
        unwinding: None,
        stretches: options.notes_origins.then(Vec::new),
    };
    e.start_stretch(Some(function.instructions[0].origin), false);
    e.push_frame(function.calls_java || frame_size > LARGEST_UNCHECKED_FRAME);
    e.blocks(function, output);
    e.finish()
}

/// For each block, itself or, if it is empty, where it leads.
fn skip_empty_blocks(function: &Function, output: &Output) -> Vec<usize> {
    let mut target: Vec<usize> = (0..function.blocks.len()).collect();
    for (index, block) in function.blocks.iter().enumerate().rev() {
        if block.is_only_a_jump && output.block_insts_and_edits(function, Block::new(index)).count() == 1 {
            target[index] = block.successors[0].index();
        }
    }
    // Every cycle has a poll, a test or a load in it, so this ends.
    let end_of = |block: usize| {
        std::iter::successors(Some(block), |&b| (target[b] != b).then(|| target[b])).last().unwrap_or(block)
    };
    (0..target.len()).map(end_of).collect()
}

impl Emitter {
    fn blocks(&mut self, function: &Function, output: &Output) {
        let mut maps = stack_maps::compute(function, output);
        let target = skip_empty_blocks(function, output);
        let order = layout::order(function, &target);
        let labels: Vec<Label> = function.blocks.iter().map(|_| self.label()).collect();
        let mut positions = vec![0; labels.len()];
        order.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
        let mut is_loop_top = vec![false; labels.len()];
        for &from in &order {
            for to in &function.blocks[from].successors {
                let is_common =
                    function.blocks[to.index()].frequency.min(function.blocks[from].frequency) >= ALIGNED_FREQUENCY;
                let to = target[to.index()];
                let is_main_way_in = function.blocks[from].frequency > 0.3 * function.blocks[to].frequency;
                is_loop_top[to] |=
                    is_common && is_main_way_in && positions[to] <= positions[from] && !function.blocks[from].is_cold;
            }
        }
        let mut places = Vec::new();
        for (position, &block) in order.iter().enumerate() {
            if is_loop_top[block] {
                // Padding that the block before often runs through costs more than it saves.
                let before = position.checked_sub(1).filter(|_| self.successors.contains(&labels[block]));
                match before.map(|before| function.blocks[order[before]].frequency) {
                    None => self.align_to(32),
                    Some(frequency) if frequency < 0.25 * function.blocks[block].frequency => self.align_to(16),
                    Some(_) => {}
                }
            }
            self.bind(labels[block]);
            self.successors =
                function.blocks[block].successors.iter().map(|next| labels[target[next.index()]]).collect();
            self.following = order.get(position + 1).map(|&next| labels[next]);
            self.start_stretch(Some(function.instructions[function.blocks[block].instructions.start].origin), true);
            for step in output.block_insts_and_edits(function, Block::new(block)) {
                match step {
                    InstOrEdit::Edit(&Edit::Move { from, to }) => self.copy(to, from, function.has_pairs),
                    InstOrEdit::Inst(index) => {
                        let (instruction, allocations) =
                            (&function.instructions[index.index()], output.inst_allocs(index));
                        self.start_stretch(Some(instruction.origin), true);
                        let map = std::mem::take(&mut maps[index.index()]);
                        self.current_stop =
                            instruction.stop.as_ref().map(|plan| self.open_stop(plan, allocations, map));
                        places.clear();
                        places.extend(allocations.iter().copied().map(place_of));
                        (instruction.encode)(self, &Assigned(&places));
                    }
                }
            }
        }
    }

    fn current_stretch(&self) -> Option<Stretch> {
        Some(self.stretches.as_ref()?.last()?.1)
    }

    /// With no origin, the current one goes on.
    fn start_stretch(&mut self, origin: Option<Origin>, has_frame: bool) {
        let current = self.current_stretch();
        let Some((stretches, origin)) = self.stretches.as_mut().zip(origin.or(current.map(|it| it.origin))) else {
            return;
        };
        if current.is_none_or(|current| (current.origin, current.has_frame) != (origin, has_frame)) {
            stretches.push((self.assembler.here(), Stretch { offset: 0, origin, has_frame }));
        }
    }

    fn copy(&mut self, to: Allocation, from: Allocation, has_pairs: bool) {
        let register = to.as_reg().or(from.as_reg()).expect("the allocator has a scratch register for moves in memory");
        if register.class() == RegClass::Int {
            self.mov(Size::Qword, place_of(to), place_of(from));
        } else if has_pairs {
            self.mov_pair(Size::Qword, place_of(to), place_of(from));
        } else {
            self.mov_float(Size::Qword, place_of(to), place_of(from));
        }
    }

    fn open_stop(&mut self, plan: &StopPlan, allocations: &[Allocation], map: Vec<Location>) -> OpenStop {
        let locations = allocations[allocations.len() - plan.variables.len()..].iter().copied().map(location_of);
        let (variables, references) = (self.table.variables.len() as u32, self.table.references.len() as u32);
        self.table.variables.extend(plan.variables.iter().copied().zip(locations));
        self.table.references.extend(map);
        let stop = Stop {
            offset: 0,
            frame: plan.frame,
            variables: variables..self.table.variables.len() as u32,
            references: references..self.table.references.len() as u32,
            cause: plan.cause,
        };
        let landing = match plan.landing {
            Landing::Caller if matches!(plan.cause, Cause::Call { .. }) => Some(self.unwinding()),
            Landing::SecondSuccessor => Some(self.successors[1]),
            _ => None,
        };
        OpenStop { stop, landing }
    }

    fn finish(mut self) -> Code {
        while !self.rare_paths.is_empty() {
            for (label, path) in std::mem::take(&mut self.rare_paths) {
                self.bind(label);
                path(&mut self);
            }
        }
        let end = self.here();
        for (start, targets) in std::mem::take(&mut self.jump_tables) {
            self.align_to(4);
            self.bind(start);
            targets.into_iter().for_each(|target| self.distance(start, target));
        }
        let assembled = self.assembler.finish();
        let mut frames = self.table;
        frames.constants.sort_unstable_by_key(|object| object.0);
        frames.constants.dedup();
        frames.frame_size = self.frame_size as u32;
        frames.stops =
            self.stops.into_iter().map(|(label, stop)| Stop { offset: assembled.offset(label), ..stop }).collect();
        let placed = |(label, stretch)| Stretch { offset: assembled.offset(label), ..stretch };
        frames.stretches = self.stretches.into_iter().flatten().map(placed).collect();
        Code {
            instruction_bytes: assembled.offset(end),
            code: assembled.code,
            relocations: assembled.relocations,
            frames,
        }
    }

    fn push_frame(&mut self, checks_stack: bool) {
        let size = self.frame_size as i32;
        if checks_stack {
            // The frame is not there yet, so the error is thrown as if by the caller's call.
            let overflow = self.out_of_line(|e| {
                e.pop_frame();
                e.mov_immediate(SCRATCH, Helper::ThrowStackOverflow as u64);
                let helper = e.entries.helper;
                e.jump_address(helper);
            });
            self.alu_immediate(Alu::Sub, Size::Qword, RSP, size);
            self.start_stretch(None, true);
            self.alu(Alu::Cmp, Size::Qword, RSP, THREAD.at(offset_of!(ThreadContext, stack_limit)));
            self.jump_if(Cc::BELOW, overflow);
        } else if size != 0 {
            self.alu_immediate(Alu::Sub, Size::Qword, RSP, size);
        }
    }

    pub fn pop_frame(&mut self) {
        let size = self.frame_size as i32;
        if size != 0 {
            self.alu_immediate(Alu::Add, Size::Qword, RSP, size);
        }
        self.start_stretch(None, false);
    }

    pub fn transfer(index: u16) -> Rm {
        THREAD.at(offset_of!(ThreadContext, transfer) + usize::from(index) * WORD)
    }

    /// Code that goes after all the blocks.
    pub fn out_of_line(&mut self, path: impl FnOnce(&mut Self) + 'static) -> Label {
        let (label, origin) = (self.label(), self.current_stretch().map(|stretch| stretch.origin));
        let path = move |e: &mut Self| {
            e.start_stretch(origin, true);
            path(e);
        };
        self.rare_paths.push((label, Box::new(path)));
        label
    }

    pub fn continue_at(&mut self, successor: usize) {
        let target = self.successors[successor];
        if Some(target) != self.following {
            self.jump(target);
        }
    }

    pub fn branch(&mut self, holds: Cc) {
        let falls_if_so = Some(self.successors[0]) == self.following;
        let target = self.successors[usize::from(falls_if_so)];
        self.jump_if(if falls_if_so { holds.negated() } else { holds }, target);
        self.continue_at(usize::from(!falls_if_so));
    }

    /// The start of a table of distances from it to successors.
    pub fn jump_table(&mut self, successors: &[u32]) -> Label {
        let start = self.label();
        self.jump_tables.push((start, successors.iter().map(|&index| self.successors[index as usize]).collect()));
        start
    }

    /// Code that returns to where the caller's call sends exceptions.
    pub fn unwinding(&mut self) -> Label {
        let label = self.unwinding.unwrap_or_else(|| {
            self.out_of_line(|e| {
                e.pop_frame();
                dynasm!(e; .arch x64; mov rax, [rsp]; movsxd rax, DWORD [BYTE rax + LANDING_NOP.len() as i8]; add [rsp], rax; ret);
            })
        });
        *self.unwinding.insert(label)
    }

    pub fn current_stop(&self) -> OpenStop {
        self.current_stop.clone().expect("the instruction was given a state")
    }

    fn deoptimize(&mut self, stop: Stop) {
        let address = self.entries.deoptimize;
        self.call_address(address);
        let label = self.here();
        self.stops.push((label, stop));
    }

    pub fn deoptimize_here(&mut self) {
        self.deoptimize(self.current_stop().stop);
    }

    pub fn deoptimization(&mut self) -> Label {
        let stop = self.current_stop().stop;
        self.out_of_line(move |e| e.deoptimize(stop))
    }

    /// Goes to `target` when the stress modes want an event. This takes no register, so the code that they test is
    /// otherwise the usual code.
    pub fn count_down_to(&mut self, target: Label) {
        self.alu_immediate(Alu::Sub, Size::Dword, THREAD.at(offset_of!(ThreadContext, stress_countdown)), 1);
        self.jump_if(Cc::LT, target);
    }

    /// Records the return address, and where an exception continues instead.
    pub fn after_call(&mut self, OpenStop { stop, landing }: OpenStop) {
        let thrown = Stop { cause: Cause::Exception, ..stop.clone() };
        let landing = landing.unwrap_or_else(|| self.out_of_line(move |e| e.deoptimize(thrown)));
        let label = self.here();
        self.stops.push((label, stop));
        self.extend(LANDING_NOP);
        self.distance(label, landing);
    }

    pub fn call_helper(&mut self, helper: Helper, stop: OpenStop) {
        self.mov_immediate(SCRATCH, helper as u64);
        let address = self.entries.helper;
        self.call_address(address);
        self.after_call(stop);
    }

    /// A path that tries the lock stub on `object` before it calls the runtime, and the label at which it comes back.
    pub fn slow_lock(&mut self, enters: bool, object: Rm) -> (Label, Label) {
        let (stub, helper) =
            if enters { (self.entries.lock, Helper::MonitorEnter) } else { (self.entries.unlock, Helper::MonitorExit) };
        let (runtime, done) = self.slow_path(helper, None, move |e| e.mov(Size::Qword, Self::transfer(0), object));
        let slow = self.out_of_line(move |e| {
            e.mov(Size::Qword, SCRATCH, object);
            e.call_address(stub);
            e.jump_if(Cc::NE, runtime);
            e.jump(done);
        });
        (slow, done)
    }

    /// A path that calls `helper`, and the label at which it comes back.
    pub fn slow_path(
        &mut self,
        helper: Helper,
        result: Option<Rm>,
        pass: impl FnOnce(&mut Self) + 'static,
    ) -> (Label, Label) {
        let (stop, done) = (self.current_stop(), self.label());
        let slow = self.out_of_line(move |e| {
            pass(e);
            e.call_helper(helper, stop);
            result.inspect(|&result| e.mov(Size::Qword, result, SCRATCH));
            e.jump(done);
        });
        (slow, done)
    }
}
