//! Which values are live into each block, and how far off their next need for a register is.

use regalloc2::{Function as _, Inst, OperandConstraint, OperandKind, VReg};

use crate::x64::machine::Function;

pub const DEAD: u32 = u32::MAX;
/// Live, but with no use that a register would help: only frame states, or only after a call.
pub const PARKED: u32 = 1 << 28;
/// Leaving a loop is farther than anything in it.
const LOOP_EXIT: u32 = 1 << 16;
/// The distance along an edge is this over its probability, less that of an even branch.
const RARITY: f32 = 12.0;
const RAREST_EDGE: f32 = 8000.0;
/// An operand that can be read from memory needs its register less.
const MEMORY_OPERAND: u32 = 30;

pub struct Liveness {
    /// Sorted by value. A block's parameters are among them, if they are used.
    pub at_entry: Vec<Vec<(VReg, u32)>>,
    /// The block and the instruction that define each value. That of a parameter is `None`.
    pub definitions: Vec<(u32, Option<u32>)>,
}

/// The next use of each value, while going backwards through a block. Distances count from its start.
pub struct Scan {
    next: Vec<u32>,
    touched: Vec<VReg>,
    /// The nearest instruction that no register survives.
    call: u32,
}

impl Scan {
    pub fn new(function: &Function) -> Self {
        Self { next: vec![DEAD; function.num_vregs()], touched: Vec::new(), call: DEAD }
    }

    pub fn next_use(&self, value: VReg) -> u32 {
        let next = self.next[value.vreg()];
        if next != DEAD && next > self.call { PARKED } else { next }
    }

    fn need(&mut self, value: VReg, distance: u32) {
        let earlier = self.next_use(value);
        if earlier == DEAD {
            self.touched.push(value);
        }
        self.next[value.vreg()] = earlier.min(distance.min(PARKED));
    }

    /// Goes through `block`, telling `visit` of each instruction while the state is that just after it.
    pub fn run(
        &mut self,
        function: &Function,
        at_entry: &[Vec<(VReg, u32)>],
        block: usize,
        mut visit: impl FnMut(&Self, usize),
    ) {
        self.touched.drain(..).for_each(|value| self.next[value.vreg()] = DEAD);
        self.call = DEAD;
        let data = &function.blocks[block];
        for successor in &data.successors {
            let next = &function.blocks[successor.index()];
            let rarity = if data.successors.len() > 1 { RARITY * (data.frequency / next.frequency - 2.0) } else { 0.0 };
            let edge =
                if next.loop_depth < data.loop_depth { LOOP_EXIT } else { rarity.clamp(0.0, RAREST_EDGE) as u32 };
            for &(value, distance) in &at_entry[successor.index()] {
                let source = next.parameters.iter().position(|&parameter| parameter == value);
                self.need(
                    source.map_or(value, |index| data.arguments[index]),
                    distance + edge + data.instructions.len() as u32,
                );
            }
        }
        for index in data.instructions.clone().rev() {
            let (instruction, position) = (&function.instructions[index], (index - data.instructions.start) as u32);
            if instruction.clobbers_everything() {
                self.call = position;
            }
            visit(self, index);
            let operands = function.inst_operands(Inst::new(index));
            let own = operands.len() - instruction.stop.as_ref().map_or(0, |stop| stop.variables.len());
            for (slot, operand) in operands.iter().enumerate() {
                match (operand.kind(), operand.constraint()) {
                    (OperandKind::Def, _) => self.next[operand.vreg().vreg()] = DEAD,
                    _ if slot >= own => self.need(operand.vreg(), PARKED),
                    (_, OperandConstraint::Any) => {
                        self.need(operand.vreg(), (position + MEMORY_OPERAND).min(self.call))
                    }
                    _ => self.need(operand.vreg(), position),
                }
            }
        }
    }
}

impl Liveness {
    pub fn of(function: &Function) -> Self {
        let blocks = &function.blocks;
        let mut definitions = vec![(0, None); function.num_vregs()];
        for (block, data) in (0..).zip(blocks) {
            data.parameters.iter().for_each(|parameter| definitions[parameter.vreg()] = (block, None));
            for index in data.instructions.clone() {
                let defined = function
                    .inst_operands(Inst::new(index))
                    .iter()
                    .filter(|operand| operand.kind() == OperandKind::Def);
                defined.for_each(|operand| definitions[operand.vreg().vreg()] = (block, Some(index as u32)));
            }
        }
        let mut at_entry = vec![Vec::new(); blocks.len()];
        let mut scan = Scan::new(function);
        let mut is_stale = vec![true; blocks.len()];
        while is_stale.contains(&true) {
            for block in (0..blocks.len()).rev() {
                if !std::mem::take(&mut is_stale[block]) {
                    continue;
                }
                scan.run(function, &at_entry, block, |_, _| {});
                let live = scan.touched.iter().map(|&value| (value, scan.next_use(value)));
                let mut live: Vec<_> = live.filter(|entry| entry.1 != DEAD).collect();
                live.sort_unstable_by_key(|entry| entry.0.vreg());
                if live != at_entry[block] {
                    at_entry[block] = live;
                    blocks[block].predecessors.iter().for_each(|from| is_stale[from.index()] = true);
                }
            }
        }
        Self { at_entry, definitions }
    }

    pub fn distance(&self, block: usize, value: VReg) -> u32 {
        let live = &self.at_entry[block];
        live.binary_search_by_key(&value.vreg(), |entry| entry.0.vreg()).map_or(DEAD, |index| live[index].1)
    }

    pub fn is_parameter_of(&self, block: usize, value: VReg) -> bool {
        self.definitions[value.vreg()] == (block as u32, None)
    }
}
