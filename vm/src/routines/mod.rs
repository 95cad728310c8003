//! Rust routines that stand in for hot library methods and natives, in both tiers.
//!
//! A routine needs no frame: it neither throws nor reaches a safepoint. Where it would have to, it declines
//! before changing anything, and the real method runs. So each method works without its routine.

mod aes;
mod arrays;
mod big_integers;
mod chacha_poly;
mod digests;
mod math;
mod objects;
mod sorting;
mod strings;

use classfile::Kind;
use jit::host::{Effect, ROUTINE_DECLINED};

use crate::class::Method;
use crate::heap::{Address, Obj, Scalar};

pub struct Routine {
    name: &'static str,
    descriptor: &'static str,
    pub effect: Effect,
    /// Follows the convention of [`jit::host::Routine`].
    pub function: unsafe extern "C" fn(u64, u64, u64, u64, u64, u64) -> u64,
}

/// The routines for the methods of a boot class.
pub fn of_class(name: &str) -> &'static [Routine] {
    let is_supported = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    let areas = [
        strings::of,
        arrays::of,
        sorting::of,
        objects::of,
        math::of,
        big_integers::of,
        digests::of,
        aes::of,
        chacha_poly::of,
    ];
    areas.iter().find_map(|of| of(name)).filter(|_| is_supported).unwrap_or_default()
}

impl Routine {
    pub const WORDS: usize = 6;

    pub fn stands_for(&self, method: &Method) -> bool {
        self.name == method.name && self.descriptor == method.descriptor
    }

    /// `words` starts with the method's arguments. `None` if the routine declines.
    #[inline]
    pub fn call(&self, method: &Method, words: &[u64]) -> Option<u64> {
        // SAFETY: `of_class` checked the processor, and the arguments have the types of the descriptor.
        let result = unsafe { (self.function)(words[0], words[1], words[2], words[3], words[4], words[5]) };
        match method.result().map(|ty| ty.kind()) {
            Some(Kind::Long | Kind::Double) => Some(result),
            Some(Kind::Ref) => (result != 0).then_some(result),
            _ => (result != ROUTINE_DECLINED).then_some(result),
        }
    }
}

/// A parameter. `None` declines.
trait FromWord: Sized {
    fn from_word(word: u64) -> Option<Self>;
}

trait IntoWord {
    fn into_word(self) -> u64;
}

macro_rules! conversions {
    ($trait:ident $function:ident($word:ident: $argument:ty) -> $result:ty { $($ty:ty => $body:expr,)* }) => {$(
        impl $trait for $ty {
            #[inline(always)]
            fn $function($word: $argument) -> $result {
                $body
            }
        }
    )*};
}

conversions!(FromWord from_word(word: u64) -> Option<Self> {
    i32 => Some(word as i32),
    usize => usize::try_from(word as i32).ok(),
    u64 => Some(word),
    f32 => Some(f32::from_bits(word as u32)),
    f64 => Some(f64::from_bits(word)),
    Obj => Obj::from_bits(word),
    Option<Obj> => Some(Obj::from_bits(word)),
});

conversions!(IntoWord into_word(self: Self) -> u64 {
    Option<()> => self.map_or(ROUTINE_DECLINED, |()| 0),
    Option<bool> => self.map_or(ROUTINE_DECLINED, u64::from),
    Option<i32> => self.map_or(ROUTINE_DECLINED, |number| u64::from(number as u32)),
    Option<f32> => self.map_or(ROUTINE_DECLINED, |number| number.to_bits().into()),
    Option<Obj> => Obj::to_bits(self),
    Option<i64> => self.expect("a routine that gives a long does not decline") as u64,
    Option<f64> => self.expect("a routine that gives a double does not decline").to_bits(),
});

/// A class's table. Each body gives an `Option`. A `usize` parameter is an `int` that declines if it is
/// negative, and an `Obj` declines if it is null.
macro_rules! routines {
    ($($effect:ident $name:literal $descriptor:literal |$($parameter:ident: $ty:ty),*| $body:expr;)*) => {
        const { &[$({
            // Only `aes` uses AES, and it checks for that.
            #[target_feature(enable = "avx2,bmi2,aes")]
            extern "C" fn function(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> u64 {
                let mut _words = [a, b, c, d, e, f].into_iter();
                let mut run = || {
                    $(let $parameter = <$ty as super::FromWord>::from_word(_words.next()?)?;)*
                    _words.next();
                    $body
                };
                super::IntoWord::into_word(run())
            }
            super::Routine { name: $name, descriptor: $descriptor, effect: jit::host::Effect::$effect, function }
        }),*] }
    };
}
use routines;

/// `length` elements from `start`, counted in `T`s whatever the array's own type.
#[inline(always)]
fn part<'a, T: Scalar>(array: Obj, start: usize, length: usize) -> Option<&'a mut [T]> {
    array.elements().get_mut(start..start + length)
}

/// An address as `Unsafe` takes it: an object or null, and an offset.
#[inline(always)]
fn raw(base: u64, offset: u64) -> Address {
    Address(base.wrapping_add(offset) as usize)
}

/// The index of the first element that is not `wanted`, or the length. Whole chunks are tested at once.
///
/// The loops are written out, since an iterator's method that is not inlined is compiled without AVX2.
#[inline(always)]
fn count_while<T: Copy>(items: &[T], wanted: impl Fn(T) -> bool) -> usize {
    const CHUNK: usize = 32;
    let mut count = 0;
    for chunk in items.as_chunks::<CHUNK>().0 {
        if !chunk.iter().fold(true, |all, &item| all & wanted(item)) {
            break;
        }
        count += CHUNK;
    }
    while count < items.len() && wanted(items[count]) {
        count += 1;
    }
    count
}
