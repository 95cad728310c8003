//! Compiled frames on the machine's stack.
//!
//! A frame is known by the slot that holds the address at which it will continue. Its spill slots are just above
//! that, and above them is the next frame's slot. A run of frames ends at an address that is not in a method.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use jit::abi::HEAP;
use jit::host::Site;
use jit::metadata::{Location, Stop};
use jit::stubs::{LANDING_NOP, Registers};
use parking_lot::Mutex;

use super::stubs;
use super::version::Code;
use crate::class::Method;
use crate::heap::{Address, Obj};
use crate::thread::stack::{Frame, JavaFrame};
use crate::thread::{Thread, World};

const WORD: usize = size_of::<u64>();

/// The return addresses that were replaced to deoptimize a frame, by their slots.
static REPLACED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// Where a return address is.
#[derive(Clone, Copy)]
pub struct ReturnSlot(pub Address);

impl ReturnSlot {
    /// That of the call that `registers` were saved for.
    pub fn of(registers: &Registers) -> Self {
        Self(Address(registers.general[Registers::STACK] as usize))
    }

    fn return_address(self) -> usize {
        match self.0.load() {
            address if address == stubs().deoptimize_on_return => REPLACED.lock()[&self.0.0],
            address => address,
        }
    }

    /// Puts back the address that led to `deoptimize_on_return`.
    pub fn restore(self) {
        self.0.store(REPLACED.lock().remove(&self.0.0).expect("only a replaced address leads there"));
    }

    /// Makes the return go to where the call sends exceptions.
    pub fn throw(self) {
        let address: usize = self.0.load();
        let distance: &[u8] = (Address(address) + LANDING_NOP.len()).slice(size_of::<i32>());
        let distance = i32::from_le_bytes(distance.try_into().expect("it has four bytes"));
        self.0.store(address.wrapping_add_signed(distance as isize));
    }
}

#[derive(Clone, Copy)]
pub struct CompiledFrame {
    slot: ReturnSlot,
    pub code: &'static Code,
    pub stop: &'static Stop,
    /// Saved only for the innermost frame. The others have nothing in registers.
    registers: Address,
}

impl CompiledFrame {
    pub fn at(slot: ReturnSlot, registers: Address) -> Option<Self> {
        let address = slot.return_address();
        let code = Code::containing(address)?;
        let stop = code.frames.stop_at(address as u32 - code.address).expect("every call is recorded");
        Some(Self { slot, code, stop, registers })
    }

    pub fn caller_slot(self) -> ReturnSlot {
        ReturnSlot(self.slot.0 + WORD + self.code.frames.frame_size as usize)
    }

    fn doom(self) {
        let address = self.slot.return_address();
        REPLACED.lock().insert(self.slot.0.0, address);
        self.slot.0.store(stubs().deoptimize_on_return);
    }

    pub fn address_of(self, location: Location) -> Address {
        match location {
            Location::General(number) => self.registers + usize::from(number) * WORD,
            Location::Float(number) => {
                self.registers + std::mem::offset_of!(Registers, float) + usize::from(number) * 2 * WORD
            }
            Location::Stack(slot) => self.slot.0 + WORD + usize::from(slot) * WORD,
        }
    }
}

impl Thread {
    /// Runs `work` with the compiled frames from `slot` outwards visible to the collector and to stack traces.
    #[inline]
    pub(super) fn anchored<T>(&self, slot: ReturnSlot, registers: Address, work: impl FnOnce() -> T) -> T {
        let anchor = self.push_frame_unchecked(None);
        anchor.set(0, slot.0.0 as u64);
        anchor.set(1, registers.0 as u64);
        let result = work();
        self.pop_frame(anchor);
        result
    }
}

fn frames_of(anchor: Frame) -> impl Iterator<Item = CompiledFrame> {
    let [slot, registers] = [0, 1].map(|index| Address(anchor.get(index) as usize));
    std::iter::successors(CompiledFrame::at(ReturnSlot(slot), registers), |inner| {
        CompiledFrame::at(inner.caller_slot(), Address(0))
    })
}

/// The object that a word of reference type holds. Small numbers are the handles of values that have no copy.
pub fn object_in(word: u64) -> Option<Obj> {
    Obj::from_bits(word).filter(|_| word >= HEAP.start as u64)
}

/// Updates the references in the run of compiled frames that `anchor` stands for.
pub fn visit_roots(anchor: Frame, visit: &mut dyn FnMut(Obj) -> Obj) {
    for frame in frames_of(anchor) {
        for &location in frame.code.frames.references(frame.stop) {
            let address = frame.address_of(location);
            if let Some(object) = object_in(address.load()) {
                address.store(visit(object).bits());
            }
        }
    }
}

pub fn java_frame(site: Site) -> JavaFrame {
    let method = Method::from_id(site.method);
    JavaFrame { method, bci: method.running_code().decoded.bcis[site.pc.0 as usize] }
}

pub fn walk(anchor: Frame, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
    let layouts = frames_of(anchor).flat_map(|frame| frame.code.frames.frames_at(frame.stop));
    layouts.map(|layout| java_frame(layout.site)).try_for_each(visit)
}

/// Arranges for each frame of doomed code to be deoptimized as soon as it continues.
pub fn deoptimize_on_return(world: &World, is_doomed: impl Fn(&Code) -> bool) {
    world.threads().flat_map(compiled_frames).filter(|frame| is_doomed(frame.code)).for_each(CompiledFrame::doom);
}

/// The same for some of the current thread's innermost frames, whose code stays good.
pub fn deoptimize_nearest(thread: &Thread, is_chosen: impl Fn() -> bool) {
    let anchors = thread.frames().take(8).filter(|frame| frame.method().is_none());
    anchors.flat_map(frames_of).take(2).filter(|_| is_chosen()).for_each(CompiledFrame::doom);
}

/// Makes a stopped thread read memory afresh. Compiled code keeps what it has loaded across a poll or an allocation,
/// though not across a call, so only a frame that is stopped at one of those is deoptimized. Its code stays good.
pub fn forget_loads(thread: &Thread) {
    let anchor = thread.frames().next().filter(|frame| frame.method().is_none());
    anchor.into_iter().flat_map(frames_of).take(1).for_each(CompiledFrame::doom);
}

pub fn compiled_frames(thread: &Thread) -> impl Iterator<Item = CompiledFrame> {
    thread.frames().filter(|frame| frame.method().is_none()).flat_map(frames_of)
}

/// If `pc` is in a compiled method: its name and the instructions around, and the frames that no anchor stands for.
pub fn describe_fault(pc: usize, stack: Address) -> Option<(String, Vec<JavaFrame>)> {
    const CONTEXT: usize = 10;
    let code = Code::containing(pc).filter(|code| pc < (code.address + code.size) as usize)?;
    let listing = jit::disassemble(Address(code.address as usize).slice(code.size as usize), code.address, |_| None);
    let lines: Vec<&str> = listing.lines().collect();
    let fault = lines.iter().position(|line| line.starts_with(&format!("{pc:#x} ")))?;
    let method = code.version.method;
    let mut text = format!("in {}{}, compilation {}\n", super::log::name_of(method), method.descriptor, code.id);
    for (index, line) in lines.iter().enumerate().take(fault + CONTEXT).skip(fault.saturating_sub(CONTEXT)) {
        text.extend([if index == fault { "\n> " } else { "\n  " }, line]);
    }
    let caller = CompiledFrame::at(ReturnSlot(stack + code.frames.frame_size as usize), Address(0));
    let callers = std::iter::successors(caller, |inner| CompiledFrame::at(inner.caller_slot(), Address(0)));
    let sites = callers.flat_map(|frame| frame.code.frames.frames_at(frame.stop)).map(|layout| layout.site);
    let start = Site { method: method.id, pc: code.version.osr.as_ref().map_or(classfile::Pc(0), |osr| osr.0) };
    Some((text, std::iter::once(start).chain(sites).map(java_frame).collect()))
}
