//! How compiled methods pass arguments and results.
//!
//! No register survives a call. Words go in registers, and those that do not fit go in the thread's transfer
//! area, so frames have one fixed size. A value of a known class travels as a *handle* and its leaves. The handle
//! is 0 for null (the leaves are then zero), [`UNBOXED`], or the address of a heap copy that already exists.

use classfile::Kind;

use crate::abi::{ClassId, MethodId};
use crate::host::{Declared, Host, MethodFlags, MethodInfo};

/// The handle of a value that has no heap copy.
pub const UNBOXED: u64 = 1;

/// A signature with more words than this is passed without scalarization.
const MOST_WORDS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Passing {
    Plain(Kind),
    /// A pointer that is null or an instance of a narrower class than the descriptor says.
    Within(ClassId),
    Leaves {
        class: ClassId,
        nullable: bool,
        kinds: Box<[Kind]>,
    },
    /// A result that is expected to be of this class. The leaves count only if the handle is [`UNBOXED`]; any other
    /// handle is null or points to an object of any class.
    LeavesOrPointer {
        class: ClassId,
        kinds: Box<[Kind]>,
    },
}

impl Passing {
    pub fn words(&self) -> impl Iterator<Item = Kind> {
        let (first, rest): (Kind, &[Kind]) = match self {
            Self::Plain(kind) => (*kind, &[]),
            Self::Within(_) => (Kind::Ref, &[]),
            Self::Leaves { kinds, .. } | Self::LeavesOrPointer { kinds, .. } => (Kind::Ref, kinds),
        };
        std::iter::once(first).chain(rest.iter().copied())
    }

    pub fn refuses_null(&self) -> bool {
        matches!(self, Self::Leaves { nullable: false, .. })
    }

    /// The class that it names, if any.
    pub fn class(&self) -> Option<ClassId> {
        if let Self::Within(class) = *self { Some(class) } else { self.value_class() }
    }

    /// The class of the value that the words after the first are the leaves of.
    pub fn value_class(&self) -> Option<ClassId> {
        match *self {
            Self::Leaves { class, .. } | Self::LeavesOrPointer { class, .. } => Some(class),
            Self::Plain(_) | Self::Within(_) => None,
        }
    }

    /// `None` unless `class` is a concrete value class.
    pub(crate) fn leaves(host: &dyn Host, class: ClassId, nullable: bool) -> Option<Self> {
        Some(Self::Leaves { class, nullable, kinds: leaf_kinds(host, class)? })
    }

    pub(crate) fn leaves_or_pointer(host: &dyn Host, class: ClassId) -> Option<Self> {
        Some(Self::LeavesOrPointer { class, kinds: leaf_kinds(host, class)? })
    }

    fn of(host: &dyn Host, declared: Declared, nullable: bool) -> Self {
        declared.class.and_then(|class| Self::leaves(host, class, nullable)).unwrap_or(Self::Plain(declared.ty.kind()))
    }
}

fn leaf_kinds(host: &dyn Host, class: ClassId) -> Option<Box<[Kind]>> {
    Some(host.class(class).leaves.as_ref()?.iter().map(|leaf| leaf.ty.kind()).collect())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convention {
    pub parameters: Vec<Passing>,
    pub result: Option<Passing>,
    /// Whether it names classes that the descriptor does not, and so suits only some of the method's calls.
    pub is_specialized: bool,
}

impl Convention {
    /// Every reference as a pointer: what dispatch tables lead to.
    pub fn plain(parameters: impl IntoIterator<Item = Kind>, result: Option<Kind>) -> Self {
        Self {
            parameters: parameters.into_iter().map(Passing::Plain).collect(),
            result: result.map(Passing::Plain),
            is_specialized: false,
        }
    }

    pub fn of_descriptor(method: &MethodInfo) -> Self {
        Self::plain(method.parameters.iter().map(|p| p.ty.kind()), method.result.map(|result| result.ty.kind()))
    }

    /// Values as leaves, betting against null wherever the profile saw none and `tolerate_null` does not object.
    pub fn scalarized(host: &dyn Host, method: MethodId, tolerate_null: bool) -> Self {
        let info = host.method(method);
        if host.body(method).is_none() {
            return Self::of_descriptor(&info);
        }
        Self::with_leaves(host, &info, |index| tolerate_null || host.parameter_null_seen(method, index))
    }

    fn with_leaves(host: &dyn Host, method: &MethodInfo, is_nullable: impl Fn(usize) -> bool) -> Self {
        let parameters = method.parameters.iter().enumerate().map(|(index, &declared)| {
            let is_receiver = index == 0 && !method.flags.contains(MethodFlags::STATIC);
            if is_receiver && method.flags.contains(MethodFlags::CONSTRUCTOR) {
                return Passing::Plain(Kind::Ref);
            }
            Passing::of(host, declared, !is_receiver && is_nullable(index))
        });
        let convention = Self {
            parameters: parameters.collect(),
            result: method.result.map(|result| Passing::of(host, result, true)),
            is_specialized: false,
        };
        if convention.is_too_long() { Self::of_descriptor(method) } else { convention }
    }

    pub(crate) fn is_too_long(&self) -> bool {
        self.parameter_words().count().max(self.result.iter().flat_map(Passing::words).count()) > MOST_WORDS
    }

    /// For calls through dispatch tables: the receiver as a pointer, and other values as leaves.
    pub fn dispatched(host: &dyn Host, method: &MethodInfo) -> Self {
        let mut convention = Self::with_leaves(host, method, |_| true);
        convention.parameters[0] = Passing::Plain(Kind::Ref);
        convention
    }

    /// The same, with no room for a null value among the arguments.
    pub fn null_free(&self) -> Self {
        let mut convention = self.clone();
        for passing in &mut convention.parameters {
            if let Passing::Leaves { nullable, .. } = passing {
                *nullable = false;
            }
        }
        convention
    }

    pub fn is_plain(&self) -> bool {
        self.parameters.iter().chain(&self.result).all(|passing| matches!(passing, Passing::Plain(_)))
    }

    pub fn parameter_words(&self) -> impl Iterator<Item = Kind> {
        self.parameters.iter().flat_map(Passing::words)
    }
}

/// Where one word of a call is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    General(u8),
    Float(u8),
    Transfer(u16),
}

/// Hands out the places of successive arguments, or of successive words of a result.
#[derive(Default)]
pub struct Places {
    general: usize,
    float: u8,
    transfer: u16,
}

impl Places {
    /// rsi, rdx, rcx, rdi, rbx, rbp, r8, r9, r10 and r12. The callee's record is in rax.
    const GENERAL: [u8; 10] = [6, 2, 1, 7, 3, 5, 8, 9, 10, 12];
    const FLOATS: u8 = 14;

    /// Every register that can carry a word.
    pub fn registers() -> impl Iterator<Item = Place> {
        Self::GENERAL.into_iter().map(Place::General).chain((0..Self::FLOATS).map(Place::Float))
    }

    pub fn next(&mut self, kind: Kind) -> Place {
        if matches!(kind, Kind::Float | Kind::Double) {
            if self.float < Self::FLOATS {
                self.float += 1;
                return Place::Float(self.float - 1);
            }
        } else if let Some(&register) = Self::GENERAL.get(self.general) {
            self.general += 1;
            return Place::General(register);
        }
        self.transfer += 1;
        Place::Transfer(self.transfer - 1)
    }
}

/// A service of the runtime. Arguments go in the transfer area and every register survives, so a rare call costs
/// the common path nothing. Any of them may collect or throw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::FromRepr)]
#[repr(u32)]
pub enum Helper {
    Safepoint,
    /// `(class) -> object`
    New,
    /// `(class, length) -> array`
    NewArray,
    /// `(class, dimensions, lengths...) -> array`
    NewMultiArray,
    /// `(object)`
    MonitorEnter,
    /// `(object)`
    MonitorExit,
    /// `(class)`
    Initialize,
    /// `(array, index) -> element`, for any layout. The index is in range.
    LoadElement,
    /// `(array, index, element)`, for any layout and with the store check. The index is in range.
    StoreElement,
    /// `(holder, offset)`: gets the right to write the flat value whose payload is there.
    ClaimZone,
    /// `(left, right) -> int`, for two values of one class.
    Substitutable,
    /// `(method, convention number) -> record`, which becomes the method's `dispatched`.
    Version,
    ThrowStackOverflow,
    /// `() -> exception`. This and the next three make an exception, and leave it to the caller to throw.
    NullPointer,
    /// `() -> exception`
    DivisionByZero,
    /// `(index, length) -> exception`
    OutOfBounds,
    /// `(object, class) -> exception`
    ClassCast,
    /// `(receiver, interface)`
    ThrowNotImplemented,
    /// `(holder, offset)` of a null-restricted field.
    ThrowNullField,
}

impl Helper {
    /// The class of the exception that it gives, if making one is all that it does.
    pub fn exception_class(self) -> Option<&'static str> {
        match self {
            Self::NullPointer => Some("java/lang/NullPointerException"),
            Self::DivisionByZero => Some("java/lang/ArithmeticException"),
            Self::OutOfBounds => Some("java/lang/ArrayIndexOutOfBoundsException"),
            Self::ClassCast => Some("java/lang/ClassCastException"),
            _ => None,
        }
    }
}
