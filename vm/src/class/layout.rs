//! Where fields and flat values lie.

use std::ops::Range;

use classfile::{Attributes, BasicType};
use jit::abi::{Atomicity, FlatSlot, HEADER_SIZE, Leaf, size_of_type};

use super::{Class, Field};

/// Wider values stay behind references: copying them costs more than following a pointer.
pub const LARGEST_FLAT_PAYLOAD: u32 = 64;
const WORD: u32 = 8;
/// Two cache lines, since processors fetch them in pairs.
const CONTENTION_PADDING: u32 = 128;

/// The payload of a value class: what follows the header of an instance.
pub struct ValueLayout {
    /// Sorted by offset.
    pub leaves: Box<[Leaf]>,
    /// Without padding at the end.
    pub size: u32,
    pub alignment: u32,
}

/// The room that a flat slot takes.
#[derive(Clone, Copy)]
struct Extent {
    size: u32,
    alignment: u32,
    atomicity: Atomicity,
}

impl ValueLayout {
    fn new(mut leaves: Vec<Leaf>) -> Self {
        leaves.sort_by_key(|leaf| leaf.offset);
        let size = leaves.last().map_or(0, |leaf| leaf.offset + size_of_type(leaf.ty));
        let alignment = leaves.iter().map(|leaf| size_of_type(leaf.ty)).max().unwrap_or(1);
        Self { leaves: leaves.into(), size, alignment }
    }

    pub fn references(&self) -> impl Iterator<Item = u32> {
        self.leaves.iter().filter(|leaf| leaf.ty == BasicType::Ref).map(|leaf| leaf.offset)
    }

    /// A `Word` extent includes the marker; the others do not.
    fn extent(&self, is_nullable: bool, is_mutable: bool) -> Extent {
        let word = (self.size + u32::from(is_nullable)).next_power_of_two();
        // At least a byte, so that every field has an offset of its own.
        let separate = |atomicity| Extent { size: self.size.max(1), alignment: self.alignment, atomicity };
        if !is_mutable || !is_nullable && self.leaves.len() <= 1 {
            separate(Atomicity::Plain)
        } else if word <= WORD && self.references().next().is_none() {
            Extent { size: word, alignment: word, atomicity: Atomicity::Word(word as u8) }
        } else {
            separate(Atomicity::Owned)
        }
    }
}

/// The payload of `class`, if containers may hold it flat.
fn flattenable(class: &Class) -> Option<&ValueLayout> {
    class.value.as_ref().filter(|value| value.size <= LARGEST_FLAT_PAYLOAD && !crate::vm().options.keep_values_boxed)
}

/// The slot within each element of a flat array of `element`, and the distance between elements.
pub(super) fn flat_element(element: &Class, is_nullable: bool) -> Option<(FlatSlot, u32)> {
    let value = flattenable(element)?;
    let extent = value.extent(is_nullable, true);
    let stride = extent.size.max(value.size + u32::from(is_nullable)).next_multiple_of(extent.alignment);
    let marker = is_nullable.then_some(value.size);
    Some((FlatSlot { class: element.id, payload: 0, marker, atomicity: extent.atomicity }, stride))
}

/// Hands out aligned ranges, filling the padding that earlier ones left.
struct Packer {
    end: u32,
    holes: Vec<Range<u32>>,
}

impl Packer {
    /// Leaves a gap between all that has been placed and all that will be.
    fn skip(&mut self, bytes: u32) {
        if bytes > 0 {
            self.end += bytes;
            self.holes.clear();
        }
    }

    fn place(&mut self, size: u32, alignment: u32) -> u32 {
        let fits = |hole: &Range<u32>| hole.start.next_multiple_of(alignment) + size <= hole.end;
        let hole = match self.holes.iter().position(fits) {
            Some(index) => self.holes.remove(index),
            None => {
                let start = self.end;
                self.end = start.next_multiple_of(alignment) + size;
                start..self.end
            }
        };
        let offset = hole.start.next_multiple_of(alignment);
        self.holes.extend([hole.start..offset, offset + size..hole.end].into_iter().filter(|rest| !rest.is_empty()));
        offset
    }
}

/// Whether the library asks for a class's fields, or for one of them, to share no cache line with others.
fn is_contended(class: &Class, attributes: &Attributes) -> bool {
    class.loader.is_boot() && class.pool().is_annotated(attributes, "Ljdk/internal/vm/annotation/Contended;")
}

/// Places the instance fields of `class`. Each comes with its class, if that is known to be a value class.
pub(super) fn lay_out(class: &mut Class, fields: Vec<(&mut Field, Option<&'static Class>)>) {
    let is_value = class.is_value;
    let mut planned: Vec<_> = (fields.into_iter())
        .map(|(field, class)| {
            let flat = class.filter(|_| !field.is_volatile()).and_then(|it| Some((it.id, flattenable(it)?)));
            let size = size_of_type(field.ty);
            let scalar = Extent { size, alignment: size, atomicity: Atomicity::Plain };
            (flat.map_or(scalar, |(_, value)| value.extent(!field.is_null_restricted, !is_value)), field, flat)
        })
        .collect();
    planned.sort_by_key(|(extent, ..)| std::cmp::Reverse(extent.alignment));

    let superclass = class.superclass;
    let mut packer = Packer { end: superclass.map_or(HEADER_SIZE, |it| it.fields_end), holes: Vec::new() };
    let padding = |attributes| if is_contended(class, attributes) { CONTENTION_PADDING } else { 0 };
    let around_all = class.file().map_or(0, |file| padding(&file.attributes));
    let (together, apart): (Vec<_>, Vec<_>) =
        planned.iter_mut().partition(|(_, field, _)| field.member.is_none_or(|it| padding(&it.attributes) == 0));
    let around_apart = if apart.is_empty() { 0 } else { CONTENTION_PADDING };
    for (group, gap) in [(together, around_all), (apart, around_apart)] {
        packer.skip(gap);
        group.into_iter().for_each(|(extent, field, _)| field.offset = packer.place(extent.size, extent.alignment));
    }
    packer.skip(around_all.max(around_apart));

    let mut leaves = Vec::new();
    for (extent, field, flat) in &mut planned {
        let Some((class, value)) = flat else {
            leaves.push(Leaf { offset: field.offset, ty: field.ty });
            continue;
        };
        let marker = (!field.is_null_restricted).then(|| match extent.atomicity {
            Atomicity::Word(_) => field.offset + value.size,
            _ => packer.place(1, 1),
        });
        field.flat = Some(FlatSlot { class: *class, payload: field.offset, marker, atomicity: extent.atomicity });
        leaves.extend(value.leaves.iter().map(|leaf| Leaf { offset: field.offset + leaf.offset, ..*leaf }));
        leaves.extend(marker.map(|offset| Leaf { offset, ty: BasicType::Boolean }));
    }

    let inherited_references = superclass.iter().flat_map(|it| it.reference_offsets.iter().copied());
    let inherited_flat = superclass.iter().flat_map(|it| it.flat_fields.iter().copied());
    let references = leaves.iter().filter(|leaf| leaf.ty == BasicType::Ref).map(|leaf| leaf.offset);
    let in_payload = |leaf: &Leaf| Leaf { offset: leaf.offset - HEADER_SIZE, ..*leaf };
    class.fields_end = packer.end;
    class.reference_offsets = inherited_references.chain(references).collect();
    class.flat_fields = inherited_flat.chain(planned.iter().filter_map(|(_, field, _)| field.flat)).collect();
    let inherited_leaves = superclass.iter().flat_map(|it| &it.partial_value).flat_map(|it| it.leaves.iter().copied());
    let payload = is_value.then(|| ValueLayout::new(inherited_leaves.chain(leaves.iter().map(in_payload)).collect()));
    *(if class.is_instantiable() { &mut class.value } else { &mut class.partial_value }) = payload;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payload(types: &[BasicType]) -> ValueLayout {
        let mut packer = Packer { end: 0, holes: Vec::new() };
        let place = |&ty| Leaf { offset: packer.place(size_of_type(ty), size_of_type(ty)), ty };
        ValueLayout::new(types.iter().map(place).collect())
    }

    #[test]
    fn small_fields_fill_the_padding_before_wide_ones() {
        let mut packer = Packer { end: 9, holes: Vec::new() };
        assert_eq!([8, 4, 2, 1, 1].map(|size| packer.place(size, size)), [16, 12, 10, 9, 24]);
    }

    #[test]
    fn a_slot_is_guarded_only_if_it_can_tear() {
        use BasicType::{Double, Int, Ref};
        let atomicity = |types: &[_], is_nullable, is_mutable| payload(types).extent(is_nullable, is_mutable).atomicity;
        assert_eq!(atomicity(&[Double], false, true), Atomicity::Plain);
        assert_eq!(atomicity(&[Double, Double], true, false), Atomicity::Plain);
        assert_eq!(atomicity(&[Int], true, true), Atomicity::Word(8));
        assert_eq!(atomicity(&[Int, Int], false, true), Atomicity::Word(8));
        assert_eq!(atomicity(&[Int, Int], true, true), Atomicity::Owned);
        assert_eq!(atomicity(&[Ref], true, true), Atomicity::Owned);
    }
}
