//! The memory that a loop goes through, and whether its passes can be reordered around it.
//!
//! A kernel makes one access for several passes before it makes the next. That is wrong only if a later access of an
//! earlier pass meets an earlier access of a later pass, and one of them stores. For two pointers that move alike, that
//! depends only on the distance between them. For any others, the arrays must differ.

use std::ops::Range;

use classfile::{BasicType, BinaryOp, Kind};
use hashbrown::HashMap;
use report::Action;

use super::Attempt;
use crate::abi::size_of_type;
use crate::analysis::{Cfg, Linear};
use crate::ir::{Access, Graph, Op, Place, Region, Test, Value};
use crate::passes::address::element_of;
use crate::passes::induction::{Inductions, Prologue};

/// Each needs a register.
const MOST_STREAMS: usize = 8;
const LONGEST_RECORD: u32 = 64;
const LARGEST_DISTANCE: i128 = 1 << 12;
/// Records that are not a single number are shuffled in units of this many bytes.
const SLOT: u32 = 4;

pub struct Stream {
    array: Value,
    /// Equal for streams that could be in the same array.
    region: Region,
    /// The lowest index of the first pass.
    first: Linear,
    element_size: i64,
    pub step: i32,
}

/// A load or a store, before its stream's first index is settled.
struct Found {
    node: Value,
    access: Access,
    /// The offset of a leaf in its flat element.
    within: Option<u32>,
    stream: usize,
    /// The constant part of its first index.
    constant: i128,
}

/// One access, or all the stores to one record.
struct Touch {
    stream: usize,
    record: i32,
    /// Which bytes of the record.
    bytes: u64,
    stores: bool,
    /// Among the accesses of a pass.
    order: Range<usize>,
}

/// What must not be true of two streams.
pub enum Hazard {
    SameArray,
    /// The second pointer, less the first, is strictly between these.
    Within(i64, i64),
}

pub struct Streams {
    pub list: Vec<Stream>,
    pub places: HashMap<Value, Place>,
    /// Whether whole records reach beyond what the loop reads.
    pub overreads: bool,
    touches: Vec<Touch>,
}

impl Streams {
    pub fn of(graph: &Graph, cfg: &Cfg, index: usize, inductions: &Inductions) -> Attempt<Self> {
        let mut streams = Self { list: Vec::new(), places: HashMap::new(), overreads: false, touches: Vec::new() };
        let mut found = Vec::new();
        for node in cfg.loops[index].nodes(graph) {
            let (Op::Load(access) | Op::Store(access)) = graph[node].op else { continue };
            let (region, within) = match access.region {
                _ if access.ty == BasicType::Ref => return Err(Action::ScalarOperation),
                Region::Element(_) => (access.region, None),
                Region::FlatElement { class, offset } => (Region::FlatElement { class, offset: 0 }, Some(offset)),
                _ => return Err(Action::ScalarAccess),
            };
            let (first, element_size, step) = match element_of(graph, node) {
                Some((element, size)) => {
                    let progression = inductions.progression(graph, element).ok_or(Action::ScalarAccess)?;
                    (progression.start, size, progression.step * i128::from(size))
                }
                None if access.scale == 0 => (Linear::default(), 0, 0),
                None => return Err(Action::ScalarAccess),
            };
            let array = graph[node].args[0];
            if !cfg.is_invariant(graph, array, index) || step.abs() > LONGEST_RECORD.into() {
                return Err(Action::ScalarAccess);
            }
            let constant = first.constant;
            let stream = streams.add(Stream { array, region, first, element_size, step: step as i32 });
            found.push(Found { node, access, within, stream, constant });
        }
        if streams.list.len() > MOST_STREAMS {
            return Err(Action::ScalarAccess);
        }
        // From each pointer to the start of what is accessed.
        let start_of = |&Found { access, within, stream, constant, .. }: &Found| {
            let Stream { first, element_size, .. } = &streams.list[stream];
            let distance = (constant - first.constant) as i64 * element_size;
            i32::try_from(distance + i64::from(access.offset) - i64::from(within.unwrap_or(0))).ok()
        };
        let starts: Vec<i32> = found.iter().map(start_of).collect::<Option<_>>().ok_or(Action::ScalarAccess)?;
        for (order, (&Found { node, access, within, stream, .. }, &start)) in found.iter().zip(&starts).enumerate() {
            let lowest = found.iter().zip(&starts).filter(|other| other.0.stream == stream).map(|other| *other.1).min();
            let length = streams.list[stream].step.abs().max(1);
            let record = start - (start - lowest.unwrap_or(start)) % length;
            let place = Place { stream, record, offset: (start - record) as u32 + within.unwrap_or(0), ty: access.ty };
            streams.touch(place, matches!(graph[node].op, Op::Store(_)), order)?;
            streams.places.insert(node, place);
        }
        streams.check_records()?;
        Ok(streams)
    }

    fn add(&mut self, new: Stream) -> usize {
        let is_near = |known: &Stream| {
            (known.array, known.region, known.element_size, known.step)
                == (new.array, new.region, new.element_size, new.step)
                && known.first.terms == new.first.terms
                && (known.first.constant - new.first.constant).abs() <= LARGEST_DISTANCE
        };
        let Some(position) = self.list.iter().position(is_near) else {
            self.list.push(new);
            return self.list.len() - 1;
        };
        let lowest = &mut self.list[position].first.constant;
        *lowest = new.first.constant.min(*lowest);
        position
    }

    /// Whether one lane after another finds it at the next address.
    pub fn is_contiguous(&self, place: Place) -> bool {
        let step = self.list[place.stream].step;
        let is_reversed = step < 0 && self.list.iter().any(|other| other.step > 0);
        step.unsigned_abs() == size_of_type(place.ty) && place.offset == 0 && !is_reversed
    }

    fn touch(&mut self, place: Place, stores: bool, order: usize) -> Attempt<()> {
        let Place { stream, record, offset, ty } = place;
        let (length, size) = (self.list[stream].step.unsigned_abs(), size_of_type(ty));
        let is_in_slots =
            length.is_multiple_of(SLOT) && offset.is_multiple_of(size.min(SLOT)) && offset + size <= length;
        if !(self.is_contiguous(place) || is_in_slots || (length == 0 && !stores)) {
            return Err(Action::ScalarAccess);
        }
        let bytes = if length == 0 { 0 } else { ((1 << size) - 1) << offset };
        let is_contiguous = self.is_contiguous(place);
        let mut others = self.places.values().filter(|other| other.stream == stream);
        if others.any(|&other| self.is_contiguous(other) != is_contiguous) {
            return Err(Action::ScalarAccess);
        }
        let group = self.touches.iter_mut().find(|t| t.stores && (t.stream, t.record) == (stream, record));
        match group.filter(|_| !is_contiguous) {
            // The stores so far have not happened yet.
            Some(group) if group.bytes & bytes != 0 => return Err(Action::ScalarDependence),
            Some(group) if stores => (group.bytes, group.order.end) = (group.bytes | bytes, order + 1),
            _ => self.touches.push(Touch { stream, record, bytes, stores, order: order..order + 1 }),
        }
        Ok(())
    }

    /// A record is written whole, so the loop must write all of it, unless the rest is a flat value's padding.
    fn check_records(&mut self) -> Attempt<()> {
        for touch in &self.touches {
            let Stream { step, region, element_size, .. } = self.list[touch.stream];
            let is_one_value = matches!(region, Region::FlatElement { .. }) && element_size == i64::from(step.abs());
            if step == 0 || is_one_value {
                continue;
            }
            let alike = self.touches.iter().filter(|t| (t.stream, t.record) == (touch.stream, touch.record));
            let bytes = if touch.stores { touch.bytes } else { alike.fold(0, |bytes, other| bytes | other.bytes) };
            if bytes.count_ones() < step.unsigned_abs() {
                if touch.stores || step < 0 {
                    return Err(Action::ScalarAccess);
                }
                self.overreads = true;
            }
        }
        Ok(())
    }

    /// What to test before making `width` passes at a time, for each pair of streams.
    pub fn hazards(&self, width: u32) -> Attempt<Vec<([usize; 2], Hazard)>> {
        let mut hazards: Vec<([usize; 2], Hazard)> = Vec::new();
        for (position, a) in self.touches.iter().enumerate() {
            for b in self.touches[..position].iter().filter(|b| a.stores || b.stores) {
                let (a, b) = if a.stream <= b.stream { (a, b) } else { (b, a) };
                let (first, second) = (&self.list[a.stream], &self.list[b.stream]);
                if first.region != second.region {
                    continue;
                }
                let hazard =
                    if first.step == second.step { distances(a, b, first.step, width) } else { Hazard::SameArray };
                let is_certain = match hazard {
                    Hazard::SameArray => first.array == second.array,
                    Hazard::Within(low, high) => a.stream == b.stream && low < 0 && 0 < high,
                };
                if is_certain {
                    return Err(Action::ScalarDependence);
                }
                let pair = [a.stream, b.stream];
                match (hazards.iter_mut().find(|known| known.0 == pair), hazard) {
                    (Some((_, Hazard::Within(low, high))), Hazard::Within(from, to)) => {
                        (*low, *high) = (from.min(*low), to.max(*high));
                    }
                    (None, hazard) if a.stream != b.stream => hazards.push((pair, hazard)),
                    _ => {}
                }
            }
        }
        Ok(hazards)
    }

    /// Where each stream starts. No safepoint may follow while they are needed.
    pub fn pointers(&self, before: &mut Prologue) -> Vec<Value> {
        let pointer = |stream: &Stream| {
            let first = before.evaluate(&stream.first, Kind::Int);
            let first = before.convert(first, Kind::Long);
            let offset = before.with(BinaryOp::Mul, first, stream.element_size);
            before.compute(Op::Interior, Kind::Long, &[stream.array, offset])
        };
        self.list.iter().map(pointer).collect()
    }

    /// `passes`, or zero if a hazard is real.
    pub fn unless_overlapping(
        &self,
        before: &mut Prologue,
        pointers: &[Value],
        hazards: &[([usize; 2], Hazard)],
        passes: Value,
    ) -> Value {
        hazards.iter().fold(passes, |passes, &([a, b], ref hazard)| {
            let (test, left, right) = match *hazard {
                Hazard::SameArray => (Test::Eq, self.list[a].array, self.list[b].array),
                Hazard::Within(low, high) => {
                    let distance = before.binary(BinaryOp::Sub, pointers[b], pointers[a]);
                    (Test::Below, before.with(BinaryOp::Add, distance, -low - 1), before.graph.long(high - low - 1))
                }
            };
            let none = before.graph.int(0);
            before.compute(Op::Select(test), Kind::Int, &[left, right, none, passes])
        })
    }
}

/// The distances from the pointer of `a` to that of `b` at which the order of the two matters.
fn distances(a: &Touch, b: &Touch, step: i32, width: u32) -> Hazard {
    let reach = i64::from(step) * i64::from(width);
    let is_same_record = (a.stream, a.record) == (b.stream, b.record);
    let (from, to) = match () {
        () if a.order.end <= b.order.start || is_same_record => (0, reach),
        () if b.order.end <= a.order.start => (0, -reach),
        () => (-reach, reach),
    };
    let apart = i64::from(b.record) - i64::from(a.record);
    Hazard::Within(from.min(to) - apart, from.max(to) - apart)
}
