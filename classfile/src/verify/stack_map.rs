//! Expands a `StackMapTable` into frames.

use super::types::Type;
use super::{Frame, MethodVerifier, Refusal, Verdict};
use crate::PoolIndex;
use crate::bytecode::{self, Op};
use crate::outline::Marks;
use crate::pool::Entry;
use crate::reader::Reader;

const EARLY_LARVAL: u8 = 246;
const TRUNCATED: Refusal = Refusal::Format("StackMapTable format error: access beyond the end of attribute");

impl MethodVerifier<'_, '_> {
    /// Each frame with its offset, in order. The present frame must be the method's first.
    pub(super) fn read_stack_map(&mut self) -> Verdict<Vec<(usize, Frame)>> {
        let mut frames: Vec<(usize, Frame)> = Vec::new();
        let Some(table) = self.types.class.attribute(&self.code.attributes, "StackMapTable") else { return Ok(frames) };
        let reader = &mut Reader::new(table);
        for _ in 0..reader.u16().ok_or(TRUNCATED)? {
            let (earliest, previous) = frames.last().map_or((0, &self.frame), |(bci, frame)| (bci + 1, frame));
            let (mut locals, mut stack) = (previous.locals.clone(), Vec::new());
            let mut unset = previous.unset.clone();
            let mut tag = reader.u8().ok_or(TRUNCATED)?;
            let is_early_larval = tag == EARLY_LARVAL && self.types.class.has_value_features();
            if is_early_larval {
                unset = self.unset_fields(reader.table().ok_or(TRUNCATED)?)?;
                let base = reader.u8().filter(|&base| base != EARLY_LARVAL);
                tag = base.ok_or("StackMapTable error: an early_larval frame has no ordinary frame within it")?;
            }
            let delta = match tag {
                0..128 => u16::from(tag % 64),
                128..247 => return Err(Refusal::Format("StackMapTable format error: reserved frame type")),
                247.. => reader.u16().ok_or(TRUNCATED)?,
            };
            self.bci = earliest + usize::from(delta);
            match tag {
                64..128 | 247 => self.read_types(reader, 1, &mut stack)?,
                248..=251 => {
                    for _ in tag..251 {
                        locals.pop_if(|last| *last == Type::Half);
                        locals.pop().ok_or(Refusal::Format("StackMapTable format error: bad chop"))?;
                    }
                }
                252..255 => self.read_types(reader, (tag - 251).into(), &mut locals)?,
                255 => {
                    locals.clear();
                    for types in [&mut locals, &mut stack] {
                        let count = reader.u16().ok_or(TRUNCATED)?;
                        self.read_types(reader, count, types)?;
                    }
                }
                _ => {}
            }
            if locals.len() > self.code.max_locals.into() || stack.len() > self.code.max_stack.into() {
                return Err(Refusal::Format("StackMapTable format error: bad type array size"));
            } else if !self.outline.is(self.bci, Marks::INSTRUCTION) {
                return Err("StackMapTable error: bad offset".into());
            }
            let this_is_uninitialized = locals.iter().chain(&stack).any(|&ty| ty == Type::UninitializedThis);
            if !this_is_uninitialized {
                if is_early_larval && !unset.is_empty() {
                    return Err("StackMapTable error: a frame has unset fields but no uninitializedThis".into());
                }
                unset.clear();
            }
            let frame = Frame { locals, stack, this_is_uninitialized, unset };
            self.types.budget.spend(frame.size_in_bytes())?;
            frames.push((self.bci, frame));
        }
        if !reader.rest.is_empty() {
            return Err(Refusal::Format("StackMapTable format error: wrong attribute size"));
        }
        Ok(frames)
    }

    fn read_types(&mut self, reader: &mut Reader, count: u16, into: &mut Vec<Type>) -> Verdict {
        (0..count).try_for_each(|_| self.read_type(reader).map(|ty| ty.append_to(into)))
    }

    fn read_type(&mut self, reader: &mut Reader) -> Verdict<Type> {
        use Type::{Double, Float, Int, Long, Null, Top, UninitializedThis};
        match reader.u8().ok_or(TRUNCATED)? {
            tag @ 0..7 => Ok([Top, Int, Float, Double, Long, Null, UninitializedThis][usize::from(tag)]),
            7 => {
                let index = PoolIndex(reader.u16().ok_or(TRUNCATED)?);
                let Entry::Class(_) = self.types.class.entry(index) else {
                    return Err(Refusal::Format("StackMapTable format error: bad class index"));
                };
                self.types.class_at(index).map(Type::Object)
            }
            8 => {
                let at = reader.u16().ok_or(TRUNCATED)?;
                match bytecode::read(self.code.bytecode, at.into()) {
                    Ok((Op::New(_), _)) if self.outline.is(at.into(), Marks::INSTRUCTION) => {
                        Ok(Type::Uninitialized(at))
                    }
                    _ => Err(Refusal::Format("StackMapTable format error: bad offset for Uninitialized")),
                }
            }
            _ => Err(Refusal::Format("StackMapTable format error: bad verification type")),
        }
    }
}
