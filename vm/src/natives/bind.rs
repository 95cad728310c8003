//! Turns a Rust function with typed parameters into a native method or a JNI function.
//!
//! Each parameter takes what it needs from the caller's arguments, in order, and trailing arguments may be left
//! out. A reference parameter that is not an `Option` throws `NullPointerException` for null.

use classfile::BasicType;

use crate::class::Class;
use crate::heap::{Address, Handle, Obj};
use crate::thread::Thread;
use crate::thread::stack::Frame;
use crate::{Result, Value, strings};

/// As a parameter, the current thread. It takes no argument.
pub type Env = &'static Thread;

pub type Raw = fn(Env, Frame) -> Result<u64>;

/// An argument that is not needed.
pub struct Unused;

/// A caller's arguments.
pub trait Source {
    fn thread(&self) -> Env;
    fn word(&mut self) -> u64;
    fn object(&mut self) -> Option<Obj>;
}

pub struct Registers {
    thread: Env,
    frame: Frame,
    next: u16,
}

impl Source for Registers {
    #[inline(always)]
    fn thread(&self) -> Env {
        self.thread
    }

    #[inline(always)]
    fn word(&mut self) -> u64 {
        self.next += 1;
        self.frame.get(self.next - 1)
    }

    #[inline(always)]
    fn object(&mut self) -> Option<Obj> {
        Obj::from_bits(self.word())
    }
}

/// Reaches a safepoint only to throw.
pub trait Argument: Sized {
    fn take(source: &mut impl Source) -> Result<Self>;
}

macro_rules! arguments {
    ($($ty:ty = |$source:ident| $value:expr;)*) => {$(
        impl $crate::natives::bind::Argument for $ty {
            #[inline(always)]
            fn take($source: &mut impl $crate::natives::bind::Source) -> $crate::Result<Self> {
                Ok($value)
            }
        }
    )*};
}
pub(super) use arguments;

arguments! {
    Env = |source| source.thread();
    Unused = |source| { source.word(); Unused };
    bool = |source| source.word() as u8 != 0;
    i32 = |source| source.word() as i32;
    i64 = |source| source.word() as i64;
    u64 = |source| source.word();
    Address = |source| Address(source.word() as usize);
    Option<Obj> = |source| source.object();
    Obj = |source| source.object().ok_or_else(|| source.thread().throw_null_pointer())?;
    Option<Handle> = |source| source.thread().nullable(source.object());
    Handle = |source| source.thread().handle(Obj::take(source)?);
    Option<&'static Class> = |source| source.object().map(Class::from_mirror);
    &'static Class = |source| Class::from_mirror(Obj::take(source)?);
    Option<String> = |source| source.object().map(strings::to_rust);
    String = |source| strings::to_rust(Obj::take(source)?);
}

/// A result, good until the next safepoint.
#[derive(Clone, Copy)]
pub enum Word {
    Number(u64),
    Reference(Option<Obj>),
}

impl Word {
    #[inline(always)]
    pub fn of(ty: BasicType, bits: u64) -> Word {
        if ty == BasicType::Ref { Word::Reference(Obj::from_bits(bits)) } else { Word::Number(bits) }
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        match self {
            Word::Number(bits) => bits,
            Word::Reference(object) => Obj::to_bits(object),
        }
    }
}

pub trait Answer {
    fn word(self, thread: &Thread) -> Result<Word>;
}

macro_rules! answers {
    ($($ty:ty = |$it:pat_param, $thread:pat_param| $word:expr;)*) => {$(
        impl Answer for $ty {
            #[inline(always)]
            fn word(self, $thread: &Thread) -> Result<Word> {
                let $it = self;
                Ok($word)
            }
        }
    )*};
}

answers! {
    Word = |it, _| it;
    () = |(), _| Word::Number(0);
    bool = |it, _| Word::Number(it.into());
    i32 = |it, _| Word::Number((it as u32).into());
    i64 = |it, _| Word::Number(it as u64);
    u64 = |it, _| Word::Number(it);
    usize = |it, _| Word::Number(it as u64);
    Obj = |it, _| Word::Reference(Some(it));
    Handle = |it, _| Word::Reference(Some(it.obj()));
    &Class = |it, _| Word::Reference(Some(it.mirror().obj()));
    &str = |it, thread| Word::Reference(Some(strings::new(thread, it)?.obj()));
    String = |it, thread| it.as_str().word(thread)?;
    Value = |it, thread| if let Value::Ref(handle) = it { handle.word(thread)? } else { Word::Number(it.bits()) };
}

impl<T: Answer> Answer for Option<T> {
    #[inline(always)]
    fn word(self, thread: &Thread) -> Result<Word> {
        self.map_or(Ok(Word::Number(0)), |it| it.word(thread))
    }
}

impl<T: Answer> Answer for Result<T> {
    #[inline(always)]
    fn word(self, thread: &Thread) -> Result<Word> {
        self?.word(thread)
    }
}

/// A function item, or a closure that captures nothing.
pub trait Native<Parameters>: Copy {
    fn apply(self, source: &mut impl Source) -> Result<Word>;

    /// Lets a plain function pointer stand for the function. The caller has been given a value of this type.
    #[inline(always)]
    fn recreate() -> Self {
        const { assert!(size_of::<Self>() == 0, "a native must capture nothing") };
        // SAFETY: the type has no bytes and is `Copy`, so this is a copy of the value that the caller had.
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! arities {
    ($($parameter:ident)*) => {
        impl<Function, R: Answer, $($parameter: Argument),*> Native<($($parameter,)*)> for Function
        where
            Function: Copy + Fn($($parameter),*) -> R,
        {
            #[inline(always)]
            fn apply(self, source: &mut impl Source) -> Result<Word> {
                self($($parameter::take(source)?),*).word(source.thread())
            }
        }
        arities!(@fewer $($parameter)*);
    };
    (@fewer) => {};
    (@fewer $first:ident $($rest:ident)*) => { arities!($($rest)*); };
}
arities!(A B C D E F G H I);

/// Always `Some`, as the tables of natives want it.
pub fn bind<Parameters, F: Native<Parameters>>(_: F) -> Option<Raw> {
    Some(|thread, frame| F::recreate().apply(&mut Registers { thread, frame, next: 0 }).map(Word::bits))
}

impl Thread {
    /// A new array of a boot class, with an element made from each item.
    pub(super) fn collect_array<T, R: Answer>(
        &self,
        element: &str,
        items: impl IntoIterator<Item = T>,
        mut make: impl FnMut(T) -> R,
    ) -> Result<Handle> {
        let made = |item| Ok(self.nullable(Obj::from_bits(self.scope(|| make(item).word(self))?.bits())));
        self.new_array(self.boot_class(element)?, &items.into_iter().map(made).collect::<Result<Vec<_>>>()?)
    }

    pub(super) fn new_string_array(&self, items: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Handle> {
        self.collect_array("java/lang/String", items, |text| strings::new(self, text.as_ref()))
    }

    pub(super) fn nullable_string(&self, text: Option<&str>) -> Result<Option<Handle>> {
        text.map(|text| strings::new(self, text)).transpose()
    }
}

/// The elements of an array whose type cannot be flat, until the next safepoint.
pub fn references_in(array: Obj) -> impl Iterator<Item = Option<Obj>> {
    (0..array.length()).map(move |index| array.element(index).load_ref())
}
