//! The types of generated programs. They say more than Java's do: what a tame call can count on.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Text,
    Integer,
    /// A mutable object with a field of most types.
    Cell,
    /// An interface of the value classes and of `Base`.
    Shape,
    /// An abstract class, some of whose subclasses are loaded late.
    Base,
    /// A functional interface.
    Op,
    Value(usize),
    /// Null even in tame calls.
    Maybe(Box<Type>),
    /// Declared as `Object`.
    Erased(Box<Type>),
    Array(Box<Type>),
}

use Type::*;

pub const PRIMITIVES: [Type; 8] = [Boolean, Byte, Char, Short, Int, Long, Float, Double];

impl Type {
    pub fn maybe(self) -> Type {
        Maybe(Box::new(self))
    }

    pub fn erased(self) -> Type {
        Erased(Box::new(self))
    }

    pub fn array(self) -> Type {
        Array(Box::new(self))
    }

    pub fn is_primitive(&self) -> bool {
        PRIMITIVES.contains(self)
    }

    pub fn is_real(&self) -> bool {
        matches!(self, Float | Double)
    }

    pub fn element(&self) -> Option<&Type> {
        if let Array(element) = self { Some(element) } else { None }
    }

    /// Whether it is declared as a value class.
    pub fn is_value(&self) -> bool {
        matches!(self, Value(_)) || matches!(self, Maybe(inner) if inner.is_value())
    }

    pub fn java(&self) -> String {
        match self {
            Text => "String".into(),
            Maybe(inner) => inner.java(),
            Erased(_) => "Object".into(),
            Array(element) => element.java() + "[]",
            _ if self.is_primitive() => self.tag().to_lowercase(),
            _ => self.tag(),
        }
    }

    /// Its part in the names of the members that are made for it.
    pub fn tag(&self) -> String {
        format!("{self:?}").replace(['(', ')'], "")
    }

    /// An expression for a new array of these.
    pub fn new_array(&self, length: &str) -> String {
        (self.java() + "[]").replacen("[]", &format!("[{length}]"), 1).replacen("", "new ", 1)
    }

    pub fn simplest(&self) -> String {
        match self {
            Boolean => "false".into(),
            Int => "1".into(),
            _ if self.is_primitive() => format!("(({}) 1)", self.java()),
            _ => format!("some{}()", self.tag()),
        }
    }
}
