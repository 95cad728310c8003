//! Array elements, with a path for each layout that an object array can have.

use classfile::{BasicType, BinaryOp, Kind};
use report::DeoptReason;

use super::flat::FlatPlace;
use super::{Builder, Dead, Step};
use crate::abi::{self, ClassFlags, ClassId};
use crate::convention::Helper;
use crate::host::{KnownClass, LeafFunction, Profile};
use crate::ir::{Access, Comparison, Op, Record, RefType, Region, Test, Value};
use crate::metadata::Progress;

const MOST_FLAT_LAYOUTS_INLINED: usize = 4;
const MOST_COPIED_INLINE: i64 = 8;

#[derive(Clone, Copy)]
enum Layout {
    Exactly(ClassId),
    /// Some array of nullable references.
    References,
    /// Left to the runtime.
    Unknown,
}

pub(super) fn element_access(ty: BasicType) -> Access {
    Access { ty, offset: abi::ARRAY_BASE as i32, scale: abi::size_of_type(ty) as u8, region: Region::Element(ty) }
}

impl Builder<'_> {
    fn check_index(&mut self, array: Value, index: Value) -> Step {
        self.null_check(array)?;
        let length = self.emit(Op::Length, Kind::Int, &[array]);
        let in_range = Comparison::new(index, Test::Below, length);
        self.check(in_range, DeoptReason::RangeCheck, Helper::OutOfBounds, &[index, length])
    }

    pub(super) fn element_type(&self, array: Value) -> RefType {
        let element = self.class_type(array).class.and_then(|class| self.host.class(class).element);
        RefType::within(self.host, element.and_then(|element| element.class))
    }

    /// Whether `array` can only be a plain array of references.
    pub(super) fn holds_references(&self, array: Value) -> bool {
        self.element_type(array).has_identity(self.host) || self.host.assume_no_values()
    }

    fn by_layout(
        &mut self,
        array: Value,
        wants_class: bool,
        access: impl Fn(&mut Self, Layout) -> Step<Option<Value>> + Copy,
    ) -> Step<Option<Value>> {
        if let Some(class) = self.class_type(array).exact_class() {
            return access(self, Layout::Exactly(class));
        }
        let holds_references = self.holds_references(array);
        let profile = self.own_profile();
        if let Some(class) = self.only_class(&profile).filter(|_| wants_class || !holds_references) {
            let is_expected = self.has_class(array, class);
            if self.decide(&mut { is_expected }) != Some(false) {
                self.guard(is_expected, DeoptReason::ClassCheck)?;
                return access(self, Layout::Exactly(class));
            }
        }
        if holds_references {
            return access(self, Layout::References);
        }
        let (layouts, is_complete) = self.special_layouts(array, &profile);
        let is_flat = |class: ClassId| self.host.class(class).flat_element.is_some();
        let is_never_plain = self.class_type(array).class.is_some_and(is_flat);
        // Each lost bet shows the interpreter another layout.
        let lost = self.host.failures(self.site(), DeoptReason::ArrayLayout) as usize;
        let bets = is_complete && lost <= layouts.len();
        let arms = self.arms(|builder, arms| {
            for (index, &class) in layouts.iter().enumerate() {
                let is_expected = builder.has_class(array, class);
                if bets && is_never_plain && index + 1 == layouts.len() {
                    builder.guard(is_expected, DeoptReason::ArrayLayout)?;
                    return access(builder, Layout::Exactly(class));
                }
                builder.when(arms, is_expected, 0.5, |builder| access(builder, Layout::Exactly(class)))?;
            }
            let is_plain = builder.lacks_flags(array, ClassFlags::SPECIAL_LAYOUT);
            if bets {
                builder.guard(is_plain, DeoptReason::ArrayLayout)?;
            } else {
                let is_special = is_plain.negated(&builder.graph);
                builder.when(arms, is_special, 0.1, |builder| access(builder, Layout::Unknown))?;
            }
            access(builder, Layout::References)
        });
        self.join_completed(&arms)
    }

    /// The layouts other than plain references that get a path of their own, and whether no other has been seen.
    fn special_layouts(&self, array: Value, profile: &Profile) -> (Vec<ClassId>, bool) {
        let bound = self.class_type(array).class;
        let is_special = |class: &ClassId| self.host.class(*class).flags.intersects(ClassFlags::SPECIAL_LAYOUT);
        let is_possible = |class: &ClassId| bound.is_none_or(|bound| self.host.is_subtype(*class, bound));
        let mut layouts: Vec<_> =
            profile.classes.iter().map(|seen| seen.0).filter(is_special).filter(is_possible).collect();
        if layouts.is_empty() {
            layouts.extend(bound.filter(is_special));
        }
        let is_complete = layouts.len() <= MOST_FLAT_LAYOUTS_INLINED;
        layouts.truncate(MOST_FLAT_LAYOUTS_INLINED);
        (layouts, is_complete)
    }

    /// The place of an element, if `layout` is flat.
    fn flat_element(&mut self, layout: Layout, array: Value, index: Value) -> Option<FlatPlace> {
        let Layout::Exactly(class) = layout else { return None };
        let info = self.host.class(class);
        let slot = info.flat_element?;
        let scale = 1 << info.size.trailing_zeros().min(3);
        let index = if info.size == scale {
            index
        } else {
            let wide = self.emit(Op::Math(crate::ir::Math::ZeroExtend), Kind::Long, &[index]);
            self.binary_with(BinaryOp::Mul, wide, (info.size / scale).into())
        };
        Some(FlatPlace::element(array, index, scale as u8, slot))
    }

    pub(super) fn load_element(&mut self, ty: BasicType, array: Value, index: Value) -> Step<Value> {
        self.check_index(array, index)?;
        if ty != BasicType::Ref {
            return Ok(self.load(element_access(ty), &[array, index], RefType::ANY));
        }
        let element = self.by_layout(array, false, |builder, layout| {
            if let Some(place) = builder.flat_element(layout, array, index) {
                return builder.load_flat(&place).map(Some);
            }
            let element_type = builder.element_type(array);
            Ok(Some(if matches!(layout, Layout::Unknown) {
                let element =
                    builder.call_helper(Helper::LoadElement, Some(Kind::Ref), &[array, index], Progress::Before);
                builder.graph[element].ty = element_type;
                element
            } else {
                builder.load(element_access(ty), &[array, index], element_type)
            }))
        });
        element?.ok_or(Dead)
    }

    pub(super) fn store_element(&mut self, ty: BasicType, array: Value, index: Value, value: Value) -> Step {
        self.check_index(array, index)?;
        if ty != BasicType::Ref {
            let value = if ty == BasicType::Byte { self.byte_or_boolean(array, value) } else { value };
            self.store(element_access(ty), &[array, index], value);
            return Ok(());
        }
        let source = &self.graph[value];
        let is_from_array = source.op == Op::Load(element_access(ty)) && source.args[0] == array;
        let needs_check = !is_from_array && self.graph.bits(value).is_none();
        let operands = [array, index, value];
        self.by_layout(array, needs_check, |builder, layout| {
            if matches!(layout, Layout::Unknown) {
                builder.call_helper(Helper::StoreElement, None, &operands, Progress::During);
                return Ok(None);
            }
            if let Layout::Exactly(class) = layout
                && builder.host.class(class).flags.contains(ClassFlags::NULL_RESTRICTED_ARRAY)
            {
                let is_not_null = builder.is_not_null(value);
                builder.check(is_not_null, DeoptReason::NullValue, Helper::StoreElement, &operands)?;
            }
            if needs_check {
                builder.check_store(operands)?;
            }
            match builder.flat_element(layout, array, index) {
                Some(place) => builder.store_flat(&place, value)?,
                None => builder.publish(element_access(ty), &[array, index], value),
            }
            Ok(None)
        })?;
        Ok(())
    }

    /// A copy of `array`, if its class is known and its elements are not flat.
    pub(super) fn clone_array(&mut self, array: Value) -> Step<Option<Value>> {
        let class = self.class_type(array).exact_class().map(|class| (class, self.host.class(class)));
        let Some((class, element)) =
            class.and_then(|(id, info)| Some((id, info.element.filter(|_| info.flat_element.is_none())?)))
        else {
            return Ok(None);
        };
        let length = self.emit(Op::Length, Kind::Int, &[array]);
        let copy = self.allocate_array(class, length)?;
        if let Some(length @ ..=MOST_COPIED_INLINE) = self.graph.integer(length) {
            let access = element_access(if element.ty == BasicType::Boolean { BasicType::Byte } else { element.ty });
            for index in 0..length {
                let index = self.graph.int(index as i32);
                let value = self.load(access, &[array, index], self.element_type(array));
                self.publish(access, &[copy, index], value);
            }
        } else {
            self.checkpoint();
            let zero = self.graph.int(0);
            self.emit(Op::Leaf(LeafFunction::TryArrayCopy), Kind::Int, &[array, zero, copy, zero, length]);
        }
        Ok(Some(copy))
    }

    /// One instruction stores into both kinds of array, and a `boolean` keeps only its lowest bit.
    fn byte_or_boolean(&mut self, array: Value, value: Value) -> Value {
        let lowest = self.narrow(value, BasicType::Boolean);
        let is_boolean = self.has_class(array, self.host.known_class(KnownClass::PrimitiveArray(BasicType::Boolean)));
        self.emit(Op::Select(is_boolean.test), Kind::Int, &[is_boolean.left, is_boolean.right, lowest, value])
    }

    fn check_store(&mut self, operands @ [array, _, value]: [Value; 3]) -> Step {
        let array_type = self.class_type(array);
        let declared = array_type.class.and_then(|class| self.host.class(class).element?.class);
        let element = declared.filter(|&element| array_type.exact || self.host.class(element).is_final);
        let accepts_all = |element| {
            element == self.host.known_class(KnownClass::Object)
                || self.class_type(value).is_instance(self.host, element) == Some(true)
        };
        if element.is_some_and(accepts_all) {
            return Ok(());
        }
        self.choose(|builder, arms| {
            let is_null = builder.compare_with(value, Test::Eq, 0);
            builder.when(arms, is_null, 0.1, |_| Ok(None))?;
            let fits = match element {
                Some(element) => builder.is_instance(value, element),
                None => {
                    let class = builder.class_of(array);
                    let element = builder.emit(Op::Record(Record::Element), Kind::Int, &[class]);
                    builder.is_instance_of_record(value, element)
                }
            };
            builder.check(fits, DeoptReason::ArrayStore, Helper::StoreElement, &operands).map(|()| None)
        })?;
        Ok(())
    }
}
