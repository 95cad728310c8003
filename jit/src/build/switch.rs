//! Switches, as a search over ranges of keys weighted by the profile, with jump tables for dense parts.

use classfile::{BinaryOp, Pc, Switch};
use report::DeoptReason;

use super::{Builder, Dead, Step};
use crate::ir::{Op, Test, Value};

const FEWEST_FOR_TABLE: usize = 6;
const MOST_TABLE_ENTRIES_PER_RANGE: i64 = 8;

#[derive(Clone, Copy)]
struct Keys {
    low: i64,
    high: i64,
    /// `None` where the profile has never been.
    target: Option<Pc>,
    weight: f32,
}

fn weight(ranges: &[Keys]) -> f32 {
    ranges.iter().map(|keys| keys.weight).sum()
}

impl Builder<'_> {
    pub(super) fn switch(&mut self, key: Value, table: &Switch) -> Step {
        if let Some(key) = self.graph.integer(key) {
            let case = table.cases.iter().find(|case| i64::from(case.0) == key);
            return self.go_to(case.map_or(table.default, |case| case.1));
        }
        let ranges = self.ranges(table);
        self.search(key, &ranges)
    }

    /// Every `int`, in order.
    fn ranges(&self, table: &Switch) -> Vec<Keys> {
        let (counts, is_telling) = self.branch_profile();
        let count = |index: usize| counts.get(index).map_or(0.0, |&count| count as f32);
        let mut reached: Vec<Pc> = table.cases.iter().map(|case| case.1).chain([table.default]).collect();
        if is_telling && self.may_bet(DeoptReason::Unreached) {
            reached = reached.into_iter().enumerate().filter(|case| count(case.0) > 0.0).map(|case| case.1).collect();
        }
        reached.sort();
        let mut ranges: Vec<Keys> = Vec::new();
        let mut extend = |low: i64, high: i64, target: Pc, weight: f32| {
            let target = reached.binary_search(&target).is_ok().then_some(target);
            let weight = weight + if target.is_some() { 0.1 } else { 0.001 };
            match ranges.last_mut() {
                _ if low > high => {}
                Some(last) if last.target == target => *last = Keys { high, weight: last.weight + weight, ..*last },
                _ => ranges.push(Keys { low, high, target, weight }),
            }
        };
        let gaps = 2 + table.cases.array_windows().filter(|[case, next]| case.0 + 1 != next.0).count();
        let per_gap = count(table.cases.len()) / gaps as f32;
        let mut next = i64::from(i32::MIN);
        for (index, &(key, target)) in table.cases.iter().enumerate() {
            extend(next, i64::from(key) - 1, table.default, per_gap);
            extend(key.into(), key.into(), target, count(index));
            next = i64::from(key) + 1;
        }
        extend(next, i32::MAX.into(), table.default, per_gap);
        ranges
    }

    fn leave(&mut self, target: Option<Pc>) -> Step {
        match target {
            Some(target) => self.go_to(target),
            None => self.deoptimize(DeoptReason::Unreached),
        }
    }

    /// `key` is in one of `ranges`, which need not be adjacent.
    fn search(&mut self, key: Value, ranges: &[Keys]) -> Step {
        if ranges.iter().all(|keys| keys.target == ranges[0].target) {
            return self.leave(ranges[0].target);
        }
        let total = weight(ranges);
        let inner = &ranges[1..ranges.len() - 1];
        let stands_out = |keys: &Keys| keys.weight > total * 0.5 || ranges.len() == 3;
        if let Some(index) = inner.iter().position(stands_out) {
            let inside = self.within(key, inner[index].low, inner[index].high).1;
            let (holds, fails) = self.fork(inside, inner[index].weight / total);
            let _ends_dead = self.resume(holds).and_then(|()| self.leave(inner[index].target));
            self.resume(fails)?;
            return self.search(key, &[&ranges[..=index], &ranges[index + 2..]].concat());
        }
        if inner.len() >= FEWEST_FOR_TABLE {
            let (low, high) = (inner[0].low, inner[inner.len() - 1].high);
            if high - low < MOST_TABLE_ENTRIES_PER_RANGE * inner.len() as i64 {
                let (index, inside) = self.within(key, low, high);
                let (holds, fails) = self.fork(inside, weight(inner) / total);
                let _ends_dead = self.resume(holds).and_then(|()| self.jump_table(index, inner));
                self.resume(fails)?;
                return self.search(key, &[ranges[0], ranges[ranges.len() - 1]]);
            }
        }
        let mut so_far = 0.0;
        let half = ranges.iter().position(|keys| {
            so_far += keys.weight;
            so_far >= total / 2.0
        });
        let (below, above) = ranges.split_at(half.unwrap_or(0).clamp(1, ranges.len() - 1));
        let is_below = self.compare_with(key, Test::Lt, above[0].low);
        let (holds, fails) = self.fork(is_below, weight(below) / total);
        let _ends_dead = self.resume(holds).and_then(|()| self.search(key, below));
        self.resume(fails)?;
        self.search(key, above)
    }

    /// The distance of `key` from `low`, and the test that it is in `low..=high`.
    fn within(&mut self, key: Value, low: i64, high: i64) -> (Value, crate::ir::Comparison) {
        if low == high {
            return (key, self.compare_with(key, Test::Eq, low));
        }
        let distance = self.binary_with(BinaryOp::Sub, key, low);
        (distance, self.compare_with(distance, Test::BelowEq, high - low))
    }

    fn jump_table(&mut self, index: Value, ranges: &[Keys]) -> Step {
        let mut targets: Vec<(Option<Pc>, f32)> = Vec::new();
        let mut table = Vec::new();
        for keys in ranges {
            let successor = targets.iter().position(|target| target.0 == keys.target).unwrap_or_else(|| {
                targets.push((keys.target, 0.0));
                targets.len() - 1
            });
            targets[successor].1 += keys.weight;
            table.resize((keys.high - ranges[0].low + 1) as usize, successor as u32);
        }
        let table = self.graph.tables.push(table);
        self.effect(Op::Switch(table), &[index]);
        let total = weight(ranges);
        let blocks: Vec<_> = targets.iter().map(|target| self.successor(target.1 / total)).collect();
        for (block, (target, _)) in blocks.into_iter().zip(targets) {
            self.block = block;
            let _ends_dead = self.leave(target);
        }
        Err(Dead)
    }
}
