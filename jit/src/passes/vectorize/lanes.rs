//! Translates the body of a loop into the steps of a kernel.
//!
//! Every block runs, under a mask of the lanes that would have reached it. Only what a store, a way out or a
//! reduction needs is translated, so the arithmetic of indices drops out.

use classfile::{BasicType, BinaryOp, Kind};
use hashbrown::HashMap;
use report::Action;

use super::Attempt;
use super::streams::Streams;
use crate::abi::size_of_type;
use crate::analysis::{Cfg, Range};
use crate::ir::{
    Block, Comparison, Graph, Kernel, Lanes, Math, Op, Reduction, Step, Test, VECTOR_BYTES, Value, VectorOp, is_float,
};
use crate::passes::induction::{Counted, Inductions};

const MOST_REDUCTIONS: usize = 3;

pub struct Translation {
    pub kernel: Kernel,
    /// The operands of the node that follow the pointers.
    pub inputs: Vec<Value>,
    /// The phi of each reduction.
    pub reduced: Vec<Value>,
}

struct Translator<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    index: usize,
    inductions: &'a Inductions<'a>,
    streams: &'a Streams,
    steps: Vec<Step>,
    inputs: Vec<Value>,
    translated: HashMap<Value, Lanes>,
    /// For the blocks that not every pass runs.
    masks: HashMap<Block, Lanes>,
}

pub fn translate(
    graph: &Graph,
    cfg: &Cfg,
    index: usize,
    counted: Counted,
    inductions: &Inductions,
    streams: &Streams,
) -> Attempt<Translation> {
    let (body, (steps, inputs, translated, masks)) = (&cfg.loops[index], Default::default());
    let mut translator = Translator { graph, cfg, index, inductions, streams, steps, inputs, translated, masks };
    let reduced: Vec<Value> =
        graph[body.header].phis.iter().copied().filter(|&p| inductions.find(p).is_none()).collect();
    if reduced.len() > MOST_REDUCTIONS || reduced.iter().any(|&phi| !matches!(graph.kind(phi), Kind::Int | Kind::Long))
    {
        return Err(Action::ScalarDependence);
    }
    for (position, &phi) in reduced.iter().enumerate() {
        let first = translator.value(graph[phi].args[0])?;
        let partial = translator.step(VectorOp::Partial(position), graph.kind(phi).basic_type(), &[first]);
        translator.translated.insert(phi, partial);
    }
    body.blocks.iter().try_for_each(|&block| translator.block(block, counted))?;
    let merge = |&phi: &Value| translator.merge(body.latches(graph), &graph[phi].args[1..]);
    let mut results: Vec<Lanes> = reduced.iter().map(merge).collect::<Attempt<_>>()?;
    let mut steps = remove_unused(translator.steps, &mut results);
    find_polynomials(&mut steps);
    let reductions = reductions(&steps, &results).ok_or(Action::ScalarDependence)?;
    let narrow = narrow_type(&steps, streams);
    steps.iter_mut().for_each(|step| step.ty = narrow.unwrap_or(step.ty));
    let width = VECTOR_BYTES / size_of_type(narrow.unwrap_or(BasicType::Int));
    let streams = streams.list.iter().map(|stream| stream.step).collect();
    Ok(Translation { kernel: Kernel { width, streams, steps, reductions }, inputs: translator.inputs, reduced })
}

fn mask_type(ty: BasicType) -> BasicType {
    if size_of_type(ty) == 8 { BasicType::Long } else { BasicType::Int }
}

impl Translator<'_> {
    fn step(&mut self, op: VectorOp, ty: BasicType, args: &[Lanes]) -> Lanes {
        let step = Step { op, ty, args: args.into() };
        let is_pure = !matches!(op, VectorOp::Load(_) | VectorOp::Store(_));
        let known = self.steps.iter().position(|known| is_pure && *known == step);
        known.unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }

    fn block(&mut self, block: Block, counted: Counted) -> Attempt<()> {
        let graph = self.graph;
        if !self.cfg.runs_every_pass(graph, block, self.index) {
            let mask = self.mask_into(block)?;
            self.masks.insert(block, mask);
        }
        for &node in &graph[block].nodes {
            match graph[node].op {
                Op::Load(_) | Op::Store(_) => self.access(block, node)?,
                Op::Guard(..) => self.leave_if(block, self.comparison(node)?.negated(graph))?,
                Op::Branch(_) if block != counted.header => {
                    let (cfg, index) = (self.cfg, self.index);
                    for &next in graph[block].successors.iter().filter(|&&next| !cfg.is_in_loop(next, index)) {
                        self.leave_if(block, self.condition(block, next)?)?;
                    }
                }
                Op::Branch(_) | Op::Jump => {}
                op if op.is_pure() => {}
                _ => return Err(Action::ScalarOperation),
            }
        }
        Ok(())
    }

    fn comparison(&self, node: Value) -> Attempt<Comparison> {
        self.graph.comparison(node).ok_or(Action::ScalarOperation)
    }

    /// What sends a branch along this edge.
    fn condition(&self, from: Block, to: Block) -> Attempt<Comparison> {
        let comparison = self.comparison(self.graph.terminator(from))?;
        Ok(if self.graph[from].successors[0] == to { comparison } else { comparison.negated(self.graph) })
    }

    fn mask_into(&mut self, block: Block) -> Attempt<Lanes> {
        let predecessors = &self.graph[block].predecessors;
        if let [from] = predecessors[..] {
            return self.mask_where(from, self.condition(from, block)?);
        }
        let masks: Option<Vec<Lanes>> = predecessors.iter().map(|from| self.masks.get(from).copied()).collect();
        let union = masks.into_iter().flatten().reduce(|a, b| self.combine(BinaryOp::Or, a, b));
        union.ok_or(Action::ScalarOperation)
    }

    fn mask_where(&mut self, block: Block, comparison: Comparison) -> Attempt<Lanes> {
        let holds = self.compare(comparison)?;
        Ok(self.masks.get(&block).copied().map_or(holds, |mask| self.combine(BinaryOp::And, mask, holds)))
    }

    fn combine(&mut self, op: BinaryOp, a: Lanes, b: Lanes) -> Lanes {
        let (ty, b) = (self.steps[a].ty, self.fit(b, self.steps[a].ty));
        self.step(VectorOp::Binary(op), ty, &[a, b])
    }

    /// The same mask with lanes as wide as `ty`.
    fn fit(&mut self, mask: Lanes, ty: BasicType) -> Lanes {
        let ty = mask_type(ty);
        if self.steps[mask].ty == ty { mask } else { self.step(VectorOp::Convert(ty), ty, &[mask]) }
    }

    fn compare(&mut self, Comparison { test, left, right }: Comparison) -> Attempt<Lanes> {
        let args = [self.value(left)?, self.value(right)?];
        Ok(self.step(VectorOp::Compare(test), mask_type(self.steps[args[0]].ty), &args))
    }

    fn leave_if(&mut self, block: Block, comparison: Comparison) -> Attempt<()> {
        if self.steps.iter().any(|step| matches!(step.op, VectorOp::Store(_))) {
            return Err(Action::ScalarDependence);
        }
        let mask = self.mask_where(block, comparison)?;
        self.step(VectorOp::Leave, self.steps[mask].ty, &[mask]);
        Ok(())
    }

    fn access(&mut self, block: Block, node: Value) -> Attempt<()> {
        let (place, data) = (self.streams.places[&node], &self.graph[node]);
        let (ty, mut args) = (place.ty.kind().basic_type(), Vec::new());
        if let (Op::Store(_), Some(&value)) = (data.op, data.args.last()) {
            let is_truncated = self.graph[value].op == Op::Convert(place.ty)
                && matches!(place.ty, BasicType::Byte | BasicType::Char | BasicType::Short);
            args.push(self.value(if is_truncated { self.graph[value].args[0] } else { value })?);
        }
        if let Some(&mask) = self.masks.get(&block) {
            if !self.streams.is_contiguous(place) || size_of_type(place.ty) < 4 {
                return Err(Action::ScalarAccess);
            }
            args.push(self.fit(mask, ty));
        }
        let op = if matches!(data.op, Op::Store(_)) { VectorOp::Store(place) } else { VectorOp::Load(place) };
        let lanes = self.step(op, ty, &args);
        self.translated.insert(node, lanes);
        Ok(())
    }

    fn value(&mut self, value: Value) -> Attempt<Lanes> {
        if let Some(&lanes) = self.translated.get(&value) {
            return Ok(lanes);
        }
        let (graph, node) = (self.graph, &self.graph[value]);
        let ty = node.kind.filter(|&kind| kind != Kind::Ref).ok_or(Action::ScalarOperation)?.basic_type();
        let lanes = match node.op {
            Op::Const(bits) => self.step(VectorOp::Constant(bits), ty, &[]),
            _ if self.cfg.is_invariant(graph, value, self.index) => {
                self.inputs.push(value);
                let operand = Kernel::FIRST_POINTER + self.streams.list.len() + self.inputs.len() - 1;
                self.step(VectorOp::Input(operand), ty, &[])
            }
            Op::Phi => match (self.inductions.find(value), node.block) {
                (Some(variable), _) => {
                    let first = self.value(node.args[0])?;
                    self.step(VectorOp::Counter(variable.stride), ty, &[first])
                }
                (None, block) => self.merge(&graph[block.expect("a phi is in a block")].predecessors, &node.args)?,
            },
            Op::Test(_) => {
                let (mask, one) = (self.compare(self.comparison(value)?)?, self.step(VectorOp::Constant(1), ty, &[]));
                self.combine(BinaryOp::And, one, mask)
            }
            Op::Select(_) => {
                let mask = self.compare(self.comparison(value)?)?;
                let (if_so, if_not) = (self.value(node.args[2])?, self.value(node.args[3])?);
                self.blend(mask, if_so, if_not)
            }
            _ => {
                let op = self.arithmetic(value).ok_or(Action::ScalarOperation)?;
                let args: Vec<Lanes> = node.args.iter().map(|&arg| self.value(arg)).collect::<Attempt<_>>()?;
                self.step(op, ty, &args)
            }
        };
        self.translated.insert(value, lanes);
        Ok(lanes)
    }

    fn arithmetic(&self, value: Value) -> Option<VectorOp> {
        use BinaryOp::*;
        use Math::*;
        let (graph, node) = (self.graph, &self.graph[value]);
        let (from, to) = (graph.kind(*node.args.first()?), node.kind?);
        let is_narrow = |&arg: &Value| Range::of_type(BasicType::Int).contains(Range::of(graph, arg));
        match node.op {
            Op::Binary(Mul) if to == Kind::Long && node.args.iter().all(is_narrow) => Some(VectorOp::WideningMul),
            Op::Binary(Rem | Compare | CompareNanGreater) => None,
            Op::Binary(op) => (op != Div || is_float(to)).then_some(VectorOp::Binary(op)),
            Op::Math(MultiplyHigh | UnsignedMultiplyHigh | CompareUnsigned) => None,
            Op::Math(Fma | LeadingZeros | TrailingZeros | BitCount | ReverseBytes) => None,
            Op::Math(op) => Some(VectorOp::Math(op)),
            Op::Convert(_) if (from == Kind::Long && is_float(to)) || (is_float(from) && to == Kind::Long) => None,
            Op::Convert(ty) => Some(VectorOp::Convert(ty)),
            _ => None,
        }
    }

    /// The value of a phi.
    fn merge(&mut self, predecessors: &[Block], inputs: &[Value]) -> Attempt<Lanes> {
        let mut merged = self.value(inputs[0])?;
        for (from, &input) in predecessors.iter().zip(inputs).skip(1) {
            let (mask, input) = (*self.masks.get(from).ok_or(Action::ScalarOperation)?, self.value(input)?);
            merged = self.blend(mask, input, merged);
        }
        Ok(merged)
    }

    fn blend(&mut self, mask: Lanes, if_so: Lanes, if_not: Lanes) -> Lanes {
        let ty = self.steps[if_so].ty;
        if if_so == if_not {
            return if_so;
        }
        if let (VectorOp::Compare(test), &[left, right]) = (self.steps[mask].op, &self.steps[mask].args[..])
            && !is_float(self.steps[left].ty.kind())
        {
            if matches!(test, Test::Ne | Test::Ge | Test::Le) {
                let opposite =
                    self.step(VectorOp::Compare(test.negated(Kind::Int)), self.steps[mask].ty, &[left, right]);
                return self.blend(opposite, if_not, if_so);
            }
            if matches!(test, Test::Lt | Test::Gt) && [[left, right], [right, left]].contains(&[if_so, if_not]) {
                let op = if (test == Test::Lt) == (left == if_so) { Math::Min } else { Math::Max };
                return self.step(VectorOp::Math(op), ty, &[left, right]);
            }
        }
        let mask = self.fit(mask, ty);
        self.step(VectorOp::Blend, ty, &[mask, if_so, if_not])
    }
}

/// Renumbers the steps that remain, in `results` too.
fn remove_unused(steps: Vec<Step>, results: &mut [Lanes]) -> Vec<Step> {
    let mut is_used = vec![false; steps.len()];
    results.iter().for_each(|&result| is_used[result] = true);
    for (position, step) in steps.iter().enumerate().rev() {
        is_used[position] |= matches!(step.op, VectorOp::Store(_) | VectorOp::Leave | VectorOp::Partial(_));
        step.args.iter().for_each(|&arg| is_used[arg] |= is_used[position]);
    }
    let renumber = |lanes: &mut Lanes| *lanes = is_used[..*lanes].iter().filter(|&&used| used).count();
    let mut steps: Vec<Step> = steps.into_iter().zip(&is_used).filter(|step| *step.1).map(|step| step.0).collect();
    steps.iter_mut().flat_map(|step| &mut step.args).chain(results).for_each(renumber);
    steps
}

/// Marks each constant multiple of an `int` variable that is the only use of it.
fn find_polynomials(steps: &mut [Step]) {
    for position in 0..steps.len() {
        let (VectorOp::Binary(BinaryOp::Mul), &[partial, factor]) = (steps[position].op, &steps[position].args[..])
        else {
            continue;
        };
        if let (VectorOp::Partial(_), VectorOp::Constant(factor)) = (steps[partial].op, steps[factor].op)
            && steps[partial].ty == BasicType::Int
            && steps.iter().filter(|step| step.args.contains(&partial)).count() == 1
        {
            steps[position] =
                Step { op: VectorOp::Scale(factor as u32), ty: BasicType::Int, args: [partial][..].into() };
        }
    }
}

/// Checks that each variable is only ever combined, by one operation, with what does not depend on any of them. It
/// then does not matter which lane a contribution goes to.
fn reductions(steps: &[Step], results: &[Lanes]) -> Option<Vec<Reduction>> {
    use BinaryOp::*;
    let mut carries: Vec<Option<usize>> = Vec::new();
    let (mut ops, mut factors) = (vec![None; results.len()], vec![1; results.len()]);
    for step in steps {
        let carried: Vec<Option<usize>> = step.args.iter().map(|&arg| carries[arg]).collect();
        let (reduction, op) = match (step.op, &carried[..]) {
            (VectorOp::Partial(reduction), _) => (Some(reduction), None),
            _ if carried.iter().all(Option::is_none) => (None, None),
            (VectorOp::Scale(factor), &[Some(reduction)]) => {
                factors[reduction] = factor;
                (Some(reduction), Some(VectorOp::Binary(Add)))
            }
            (VectorOp::Blend, &[None, a, b]) if a == b => (a, None),
            (VectorOp::Binary(Sub), &[one, None]) => (one, Some(VectorOp::Binary(Add))),
            (
                VectorOp::Binary(Add | Mul | And | Or | Xor) | VectorOp::Math(Math::Min | Math::Max),
                &[one, None] | &[None, one],
            ) => (one, Some(step.op)),
            _ => return None,
        };
        if let Some((reduction, op)) = reduction.zip(op) {
            (*ops[reduction].get_or_insert(op) == op).then_some(())?;
        }
        carries.push(reduction);
    }
    let reduction = |(position, (&next, op)): (usize, (&Lanes, Option<VectorOp>))| {
        let (op, ty) = (op.filter(|_| carries[next] == Some(position))?, steps[next].ty);
        let identity = match op {
            VectorOp::Binary(Mul) => 1,
            VectorOp::Binary(And) => -1,
            VectorOp::Math(Math::Min) => Range::of_type(ty).high,
            VectorOp::Math(Math::Max) => Range::of_type(ty).low,
            _ => 0,
        };
        Some(Reduction { op, ty, identity: identity as u64, factor: factors[position], next })
    };
    results.iter().zip(ops).enumerate().map(reduction).collect()
}

/// `Byte` or `Short`, if only that many low bits of any value can matter.
fn narrow_type(steps: &[Step], streams: &Streams) -> Option<BasicType> {
    let ty = match size_of_type(streams.places.values().next()?.ty) {
        1 => BasicType::Byte,
        2 => BasicType::Short,
        _ => return None,
    };
    let is_narrow = |step: &Step| match step.op {
        _ if step.ty != BasicType::Int => false,
        VectorOp::Load(place) | VectorOp::Store(place) => {
            size_of_type(place.ty) == size_of_type(ty) && streams.is_contiguous(place)
        }
        VectorOp::Convert(to) => to != BasicType::Boolean && size_of_type(to) >= size_of_type(ty),
        VectorOp::Binary(BinaryOp::Mul) => ty == BasicType::Short,
        VectorOp::Binary(op) => {
            matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
        }
        op => matches!(op, VectorOp::Constant(_) | VectorOp::Input(_) | VectorOp::Math(Math::Negate)),
    };
    steps.iter().all(is_narrow).then_some(ty)
}
