//! Verification types, and when one may stand for another.

use super::{Hierarchy, Refusal, Subject, Verdict};
use crate::outline::Budget;
use crate::pool::Entry;
use crate::{BasicType, ClassFile, Kind, PoolIndex, descriptor};
use hashbrown::{HashMap, HashSet};
use std::rc::Rc;

/// A class or interface, by its place in [`Types::names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name(u32);

const WELL_KNOWN: [&str; 4] =
    ["java/lang/Object", "java/lang/Throwable", "java/lang/Cloneable", "java/io/Serializable"];
const OBJECT: Name = Name(0);
const THROWABLE: Name = Name(1);
const ARRAY_INTERFACES: [Name; 2] = [Name(2), Name(3)];
const VERIFIED: Name = Name(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Element {
    Class(Name),
    Primitive(BasicType),
}

/// A class, an interface or an array. With no dimensions and a primitive element, an array's component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Declared {
    pub dimensions: u8,
    pub element: Element,
}

impl Declared {
    pub const OBJECT: Self = Self::class(OBJECT);
    pub const THROWABLE: Self = Self::class(THROWABLE);
    pub const VERIFIED: Self = Self::class(VERIFIED);

    const fn class(name: Name) -> Self {
        Self { dimensions: 0, element: Element::Class(name) }
    }

    pub fn component(self) -> Option<Self> {
        Some(Self { dimensions: self.dimensions.checked_sub(1)?, ..self })
    }

    pub fn basic_type(self) -> BasicType {
        match self {
            Self { dimensions: 0, element: Element::Primitive(ty) } => ty,
            _ => BasicType::Ref,
        }
    }
}

/// What a local or stack slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Type {
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The second slot of a `Long` or `Double`.
    Half,
    Null,
    UninitializedThis,
    /// Made by the `new` at this offset.
    Uninitialized(u16),
    Object(Declared),
    /// Any of a set in [`Types::unions`]. Inference keeps the set rather than a common superclass, which
    /// loads no class, and never uses a name that another loader resolved.
    Union(u32),
    ReturnAddress(u16),
}

impl Type {
    /// For `Ref`, any initialized object.
    pub fn of_kind(kind: Kind) -> Self {
        match kind {
            Kind::Int => Self::Int,
            Kind::Long => Self::Long,
            Kind::Float => Self::Float,
            Kind::Double => Self::Double,
            Kind::Ref => Self::Object(Declared::OBJECT),
        }
    }

    pub fn of(declared: Declared) -> Self {
        match declared.basic_type() {
            BasicType::Ref => Self::Object(declared),
            primitive => Self::of_kind(primitive.kind()),
        }
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    fn is_initialized_reference(self) -> bool {
        matches!(self, Self::Null | Self::Object(_) | Self::Union(_))
    }

    pub fn is_reference(self) -> bool {
        self.is_initialized_reference() || matches!(self, Self::UninitializedThis | Self::Uninitialized(_))
    }

    /// Appends its one or two slots.
    pub fn append_to(self, slots: &mut Vec<Self>) {
        slots.push(self);
        if self.is_wide() {
            slots.push(Self::Half);
        }
    }
}

pub(super) struct Types<'a> {
    pub class: &'a ClassFile,
    pub hierarchy: &'a mut dyn Hierarchy,
    /// For the method being verified.
    pub budget: Budget,
    names: Vec<&'a str>,
    numbers: HashMap<&'a str, Name>,
    unions: Vec<Rc<[Declared]>>,
    /// Pairs of a class and one that it has been found assignable to.
    proven: HashSet<(Name, Name)>,
}

impl<'a> Types<'a> {
    pub fn new(class: &'a ClassFile, hierarchy: &'a mut dyn Hierarchy) -> Self {
        let mut names = WELL_KNOWN.to_vec();
        let mut numbers: HashMap<_, _> = names.iter().copied().zip((0..).map(Name)).collect();
        names.push(class.name());
        if !hierarchy.is_hidden() {
            numbers.entry(class.name()).or_insert(VERIFIED);
        }
        Self { class, hierarchy, budget: Budget::new(), names, numbers, unions: Vec::new(), proven: HashSet::new() }
    }

    /// The class being verified.
    pub fn own(&self) -> Declared {
        let well_known = WELL_KNOWN.iter().position(|&name| name == self.class.name());
        well_known
            .filter(|_| !self.hierarchy.is_hidden())
            .map_or(Declared::VERIFIED, |at| Declared::class(Name(at as u32)))
    }

    pub fn named(&mut self, name: &'a str) -> Declared {
        Declared::class(*self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            Name(self.names.len() as u32 - 1)
        }))
    }

    pub fn described(&mut self, field_descriptor: &'a str) -> Verdict<Declared> {
        self.budget.spend(field_descriptor.len())?;
        let text = field_descriptor.trim_start_matches('[');
        let dimensions =
            u8::try_from(field_descriptor.len() - text.len()).map_err(|_| "Array with too many dimensions")?;
        let element = match (descriptor::basic_type(text), descriptor::class_name(text)) {
            (Some(BasicType::Ref), Some(name)) => self.named(name).element,
            (Some(BasicType::Ref) | None, _) => return Err("Illegal descriptor".into()),
            (Some(primitive), _) => Element::Primitive(primitive),
        };
        Ok(Declared { dimensions, element })
    }

    /// `None` for void.
    pub fn result_of(&mut self, method_descriptor: &'a str) -> Verdict<Option<Type>> {
        match descriptor::result(method_descriptor) {
            "V" => Ok(None),
            result => Ok(Some(Type::of(self.described(result)?))),
        }
    }

    pub fn class_at(&mut self, index: PoolIndex) -> Verdict<Declared> {
        let name = self.class.class_name(index);
        if !matches!(self.class.entry(index), Entry::Class(_)) {
            Err(Refusal::Code(format!("Illegal type at constant pool entry {}", index.0)))
        } else if index == self.class.this_class {
            Ok(self.own())
        } else if name.starts_with('[') {
            self.described(name)
        } else {
            self.budget.spend(name.len())?;
            Ok(self.named(name))
        }
    }

    fn subject(&self, name: Name) -> Subject<'a> {
        if Declared::class(name) == self.own() {
            Subject::Verified
        } else {
            Subject::Named(self.names[name.0 as usize])
        }
    }

    /// Whether `test` holds of everything that an initialized reference may be. False of other types.
    pub fn all(&mut self, ty: Type, mut test: impl FnMut(&mut Self, Declared) -> Verdict<bool>) -> Verdict<bool> {
        match ty {
            Type::Null => Ok(true),
            Type::Object(declared) => test(self, declared),
            Type::Union(set) => {
                let members = self.unions[set as usize].clone();
                self.budget.spend(8 * members.len())?;
                for &member in members.iter() {
                    if !test(self, member)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Verdict<bool> {
        match to {
            _ if from == to => Ok(true),
            Type::Top => Ok(true),
            Type::Object(to) => self.all(from, |types, from| types.is_subtype(from, to)),
            _ => Ok(false),
        }
    }

    /// Any class passes for an interface: calls and array stores check those when they run.
    pub fn is_subtype(&mut self, from: Declared, to: Declared) -> Verdict<bool> {
        let Element::Class(target) = to.element else { return Ok(from == to) };
        if from.dimensions > to.dimensions {
            return Ok(target == OBJECT || ARRAY_INTERFACES.contains(&target));
        }
        let (Element::Class(source), true) = (from.element, from.dimensions == to.dimensions) else { return Ok(false) };
        if source == target || target == OBJECT || self.proven.contains(&(source, target)) {
            return Ok(true);
        }
        let (class, ancestor) = (self.subject(source), self.subject(target));
        let holds = self.hierarchy.is_interface(ancestor)? || self.hierarchy.is_subclass(class, ancestor)?;
        if holds {
            self.proven.insert((source, target));
        }
        Ok(holds)
    }

    /// The least type that covers both. It is `old` itself whenever that will do.
    pub fn merge(&mut self, old: Type, new: Type) -> Verdict<Type> {
        if old == new || (new == Type::Null && old.is_initialized_reference()) {
            return Ok(old);
        } else if !old.is_initialized_reference() || !new.is_initialized_reference() {
            return Ok(Type::Top);
        } else if old == Type::Null {
            return Ok(new);
        }
        let (mut members, mut seen) = (Vec::new(), HashSet::new());
        let mut add = |types: &mut Self, ty| {
            types.all(ty, |_, member| {
                members.extend(seen.insert(member).then_some(member));
                Ok(true)
            })?;
            Verdict::Ok(members.len())
        };
        if add(self, old)? == add(self, new)? {
            return Ok(old);
        }
        self.budget.spend(16 * members.len())?;
        self.unions.push(members.into());
        Ok(Type::Union(self.unions.len() as u32 - 1))
    }

    pub fn describe(&self, ty: Type) -> String {
        match ty {
            Type::Object(Declared { dimensions, element }) => {
                let element = match element {
                    Element::Class(name) => self.names[name.0 as usize].to_owned(),
                    Element::Primitive(ty) => format!("{ty:?}").to_lowercase(),
                };
                format!("'{element}{}'", "[]".repeat(dimensions.into()))
            }
            Type::Union(set) => {
                let members = self.unions[set as usize].iter();
                members.map(|&member| self.describe(Type::Object(member))).collect::<Vec<_>>().join(" or ")
            }
            Type::Half => "half of a long or double".to_owned(),
            Type::UninitializedThis => "uninitializedThis".to_owned(),
            Type::ReturnAddress(_) => "a return address".to_owned(),
            _ => format!("{ty:?}").to_lowercase(),
        }
    }
}
