//! `java.lang.reflect.Array`, and reflection's widening conversions.

use classfile::{BasicType, arithmetic};

use super::ILLEGAL_ARGUMENT;
use super::bind::{Env, Raw, Word, bind};
use crate::class::Class;
use crate::heap::{Handle, Obj};
use crate::{Result, Thrown, Value, arrays};

pub fn find(class: &str, name: &str) -> Option<Raw> {
    macro_rules! typed {
        ($($ty:ident)*) => {
            match name.split_at_checked(3)? {
                $(
                    ("get", stringify!($ty)) => {
                        bind(|thread: Env, array: Obj, index: i32| get_number(thread, array, index, BasicType::$ty))
                    }
                    ("set", stringify!($ty)) => bind(|thread: Env, array: Obj, index: i32, bits: u64| {
                        set_number(thread, array, index, BasicType::$ty, bits)
                    }),
                )*
                _ => None,
            }
        };
    }
    match name {
        _ if class != "java/lang/reflect/Array" => None,
        "getLength" => bind(|thread: Env, array: Obj| element_type(thread, array).map(|_| array.length() as i32)),
        "get" => bind(get),
        "set" => bind(set),
        "newArray" => bind(|thread: Env, element: &'static Class, length: i32| {
            thread.allocate_array(element.array_class(thread)?, length)
        }),
        "multiNewArray" => bind(new_multi),
        _ => typed!(Boolean Byte Char Short Int Long Float Double),
    }
}

pub fn throw_mismatch(thread: Env) -> Thrown {
    thread.throw(ILLEGAL_ARGUMENT, "argument type mismatch")
}

fn widen(thread: Env, bits: u64, from: BasicType, to: BasicType) -> Result<u64> {
    use BasicType::{Byte, Char, Double, Float, Int, Long, Short};
    match (from, to) {
        _ if from == to => Ok(bits),
        (Byte, Short) | (Byte | Short | Char, Int) => Ok(bits),
        (Byte | Short | Char | Int, Long) | (Byte | Short | Char | Int | Long, Float) => {
            Ok(arithmetic::convert(from.kind(), to, bits))
        }
        (Byte | Short | Char | Int | Long | Float, Double) => Ok(arithmetic::convert(from.kind(), to, bits)),
        _ => Err(throw_mismatch(thread)),
    }
}

pub fn unbox_as(thread: Env, object: Option<Obj>, ty: BasicType) -> Result<Value> {
    let object = object.ok_or_else(|| thread.throw_with(ILLEGAL_ARGUMENT, None))?;
    let (from, value) = Value::unbox(object).ok_or_else(|| throw_mismatch(thread))?;
    Ok(Value::from_bits(thread, Some(ty), widen(thread, value.bits(), from, ty)?))
}

fn element_type(thread: Env, array: Obj) -> Result<BasicType> {
    let ty = array.class().element().and_then(Class::basic_type);
    ty.ok_or_else(|| thread.throw(ILLEGAL_ARGUMENT, "Argument is not an array"))
}

fn primitive_element_type(thread: Env, array: Obj) -> Result<BasicType> {
    match element_type(thread, array)? {
        BasicType::Ref => Err(thread.throw(ILLEGAL_ARGUMENT, "Argument is not an array of primitive type")),
        ty => Ok(ty),
    }
}

fn checked_index(thread: Env, array: Obj, index: i32) -> Result<usize> {
    let index = usize::try_from(index).ok().filter(|&index| index < array.length());
    index.ok_or_else(|| thread.throw_with("java/lang/ArrayIndexOutOfBoundsException", None))
}

fn get_number(thread: Env, array: Obj, index: i32, wanted: BasicType) -> Result<u64> {
    let ty = primitive_element_type(thread, array)?;
    widen(thread, array.element(checked_index(thread, array, index)?).load_bits(ty), ty, wanted)
}

fn set_number(thread: Env, array: Obj, index: i32, from: BasicType, bits: u64) -> Result<()> {
    let (ty, index) = (primitive_element_type(thread, array)?, checked_index(thread, array, index)?);
    widen(thread, bits, from, ty).map(|bits| array.element(index).store_bits(ty, bits))
}

fn get(thread: Env, array: Obj, index: i32) -> Result<Word> {
    let (ty, index) = (element_type(thread, array)?, checked_index(thread, array, index)?);
    Ok(Word::Reference(match ty {
        BasicType::Ref => arrays::load(thread, array, index)?,
        _ => Value::from_bits(thread, Some(ty), array.element(index).load_bits(ty)).boxed(thread, ty)?.map(Handle::obj),
    }))
}

fn set(thread: Env, array: Obj, index: i32, value: Option<Obj>) -> Result<()> {
    let ty = element_type(thread, array)?;
    if ty != BasicType::Ref {
        return set_number(thread, array, index, ty, unbox_as(thread, value, ty)?.bits());
    }
    let index = checked_index(thread, array, index)?;
    if value.is_some_and(|value| !value.is_instance_of(array.record().element)) {
        return Err(thread.throw(ILLEGAL_ARGUMENT, "array element type mismatch"));
    }
    arrays::store(thread, array, index, value)
}

fn new_multi(thread: Env, element: &'static Class, lengths: Obj) -> Result<Obj> {
    let lengths = lengths.elements::<i32>().to_vec();
    if lengths.is_empty() {
        return Err(thread.throw(ILLEGAL_ARGUMENT, "Wrong number of dimensions"));
    }
    arrays::new_multi(thread, lengths.iter().try_fold(element, |class, _| class.array_class(thread))?, &lengths)
}
