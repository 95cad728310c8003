//! Entering and leaving a method, and calls to Java, to helpers and to C.

use std::mem::offset_of;

use classfile::Kind;
use dynasm::dynasm;
use regalloc2::{OperandConstraint, OperandPos, PReg};

use super::assembler::{Alu, Cc, RAX, SCRATCH, Size, THREAD};
use super::emit::Emitter;
use super::lower::Lowering;
use super::machine::{allocatable, clobbered_by_c, float, general};
use crate::abi::ThreadContext;
use crate::convention::{Helper, Place, Places};
use crate::host::LeafFunction;
use crate::ir::{CallId, Op, Value, is_float};
use crate::metadata::Cause;

const EXCEPTION: usize = offset_of!(ThreadContext, exception);
/// rdi, rsi, rdx, rcx, r8 and r9.
const C_ARGUMENTS: [u8; 6] = [7, 6, 2, 1, 8, 9];

fn register_of(place: Place) -> Option<PReg> {
    match place {
        Place::General(number) => Some(general(number)),
        Place::Float(number) => Some(float(number)),
        Place::Transfer(_) => None,
    }
}

fn place_among(kinds: impl Iterator<Item = Kind>, index: u16) -> Place {
    let mut places = Places::default();
    kinds.map(|kind| places.next(kind)).nth(index.into()).expect("the word is in the signature")
}

impl Lowering<'_> {
    fn move_word(e: &mut Emitter, kind: Kind, to: super::assembler::Rm, from: super::assembler::Rm) {
        if is_float(kind) { e.mov_float(Size::Qword, to, from) } else { e.mov(Size::Qword, to, from) }
    }

    fn store_transfer(&mut self, index: u16, value: Value) {
        let (kind, a) = (self.graph.kind(value), self.reg(value));
        self.emit(move |e, r| Self::move_word(e, kind, Emitter::transfer(index), r[a]));
    }

    fn load_if_transferred(&mut self, place: Place) {
        if let Place::Transfer(index) = place {
            let (kind, d) = (self.kind(), self.def());
            self.emit(move |e, r| Self::move_word(e, kind, r[d], Emitter::transfer(index)));
        }
    }

    /// Stores the words that go in memory, and makes the others operands of the next instruction.
    fn pass(&mut self, words: &[Value]) {
        let mut places = Places::default();
        let placed: Vec<(Value, Place)> =
            words.iter().map(|&word| (word, places.next(self.graph.kind(word)))).collect();
        for &(word, place) in &placed {
            if let Place::Transfer(index) = place {
                self.store_transfer(index, word);
            }
        }
        for (word, register) in placed.into_iter().filter_map(|(word, place)| Some((word, register_of(place)?))) {
            self.fixed(word, register);
        }
    }

    fn arrives_in(&mut self, value: Value, place: Place) {
        if let Some(register) = register_of(place) {
            self.clobbers.remove(register);
            self.output(value, OperandConstraint::FixedReg(register), OperandPos::Late);
        }
    }

    /// The method's first instruction, which defines the parameters that come in registers.
    pub fn receive_parameters(&mut self) {
        let graph = self.graph;
        for &value in &graph[graph.entry].nodes {
            if let (Op::Parameter(index), true) = (graph[value].op, self.is_used(value)) {
                self.arrives_in(value, place_among(graph.parameters.iter().copied(), index));
            }
        }
        self.emit(|_, _| {});
    }

    pub fn parameter(&mut self, index: u16) {
        self.load_if_transferred(place_among(self.graph.parameters.iter().copied(), index));
    }

    fn result_place(&self, call: Value, index: u16) -> Place {
        let Op::Call(id) = self.graph[call].op else { unreachable!("a result comes from a call") };
        place_among(self.graph.calls[id].iter().flat_map(|passing| passing.words()), index)
    }

    pub fn result(&mut self, call: Value, index: u16) {
        self.results.entry(call).or_default().push((index, self.node));
        if matches!(self.graph[call].op, Op::Call(_)) {
            self.load_if_transferred(self.result_place(call, index));
        }
    }

    pub fn call(&mut self, id: CallId, args: &[Value]) {
        self.function.calls_java = true;
        self.pass(&args[1..]);
        let target = self.graph.bits(args[0]);
        if target.is_none() {
            self.fixed(args[0], general(0));
        }
        self.clobbers = allocatable();
        for (index, value) in self.results.remove(&self.node).unwrap_or_default() {
            self.arrives_in(value, self.result_place(self.node, index));
        }
        let result = self.graph.calls[id].as_ref().map(|passing| {
            let results = &mut self.states.table.results;
            results.iter().position(|known| known == passing).unwrap_or_else(|| {
                results.push(passing.clone());
                results.len() - 1
            }) as u32
        });
        self.stop(Cause::Call { result });
        let is_caught = self.is_caught();
        self.emit(move |e, _| {
            target.inspect(|&record| e.mov_immediate(RAX, record));
            dynasm!(e; .arch x64; call QWORD [rax]);
            e.after_call(e.current_stop());
            if is_caught {
                e.continue_at(0);
            }
        });
    }

    pub fn helper(&mut self, helper: Helper, args: &[Value]) {
        (0..).zip(args).for_each(|(index, &arg)| self.store_transfer(index, arg));
        let d = self.is_used(self.node).then(|| self.def());
        self.stop(Cause::Call { result: None });
        let is_caught = self.is_caught();
        self.emit(move |e, r| {
            e.call_helper(helper, e.current_stop());
            d.inspect(|&d| e.mov(Size::Qword, r[d], SCRATCH));
            if is_caught {
                e.continue_at(0);
            }
        });
    }

    pub fn poll(&mut self) {
        self.stop(Cause::Call { result: None });
        self.emit(|e, _| {
            let (slow, done) = e.slow_path(Helper::Safepoint, None, |_| {});
            if e.stresses_polls {
                e.count_down_to(slow);
            }
            e.alu_immediate(Alu::Cmp, Size::Dword, THREAD.at(offset_of!(ThreadContext, poll)), 0);
            e.jump_if(Cc::NE, slow);
            e.bind(done);
        });
    }

    pub fn leaf(&mut self, function: LeafFunction, args: &[Value]) {
        self.function.calls_c = true;
        for (index, &arg) in args.iter().enumerate() {
            // No leaf function mixes the two kinds.
            self.fixed(
                arg,
                if is_float(self.graph.kind(arg)) { float(index as u8) } else { general(C_ARGUMENTS[index]) },
            );
        }
        self.clobbers = clobbered_by_c();
        let kind = self.graph[self.node].kind;
        if let Some(kind) = kind {
            self.arrives_in(self.node, if is_float(kind) { Place::Float(0) } else { Place::General(0) });
        }
        let address = self.host.leaf_function(function) as u64;
        self.emit(move |e, _| {
            e.mov_immediate(SCRATCH, address);
            dynasm!(e; .arch x64; call r11);
            if kind == Some(Kind::Int) {
                dynasm!(e; .arch x64; mov eax, eax);
            }
        });
    }

    pub fn leave(&mut self, words: &[Value]) {
        self.pass(words);
        self.emit(|e, _| {
            e.pop_frame();
            dynasm!(e; .arch x64; ret);
        });
    }

    pub fn throw(&mut self, exception: Value) {
        let (exception, in_interpreter) = (self.reg(exception), self.graph[self.node].state.is_some());
        if in_interpreter {
            self.stop(Cause::Exception);
        }
        self.emit(move |e, r| {
            e.mov(Size::Qword, THREAD.at(EXCEPTION), r[exception]);
            if in_interpreter {
                return e.deoptimize_here();
            }
            let unwind = e.unwinding();
            e.jump(unwind);
        });
    }

    pub fn take_exception(&mut self) {
        let d = self.def();
        self.emit(move |e, r| {
            e.mov(Size::Qword, r[d], THREAD.at(EXCEPTION));
            e.store_immediate(Size::Qword, THREAD.at(EXCEPTION), 0);
        });
    }
}
