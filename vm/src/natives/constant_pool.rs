//! `jdk.internal.reflect.ConstantPool`, through which the library reads annotations.

use classfile::{Constant, PoolIndex};

use super::ILLEGAL_ARGUMENT;
use super::bind::{Argument, Env, Raw, Unused, arguments, bind};
use crate::class::Class;
use crate::heap::{Handle, Obj};
use crate::{Result, boot_class, offset, strings};

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match name {
        "getConstantPool" if class == "java/lang/Class" => bind(constant_pool),
        _ if class != "jdk/internal/reflect/ConstantPool" => None,
        "getSize0" => bind(|_: Unused, class: &'static Class| class.pool().pool_len() as i32),
        "getTagAt0" => bind(Entry::tag),
        "getUTF8At0" => bind(|thread: Env, entry: Entry| text(thread, entry.0, entry.1)),
        "getIntAt0" => bind(Entry::load::<3>),
        "getFloatAt0" => bind(Entry::load::<4>),
        "getLongAt0" => bind(Entry::load::<5>),
        "getDoubleAt0" => bind(Entry::load::<6>),
        "getClassAt0" => bind(Entry::load::<7>),
        "getStringAt0" => bind(Entry::load::<8>),
        "getMemberRefInfoAt0" => bind(Entry::member_info),
        _ => None,
    }
}

pub fn text(thread: Env, class: &'static Class, index: i32) -> Result<Handle> {
    match Entry(class, index).constant() {
        Some(Constant::Utf8(_)) => strings::from_utf16(thread, &class.pool().utf16(PoolIndex(index as u16))),
        _ => Err(Entry(class, index).throw_wrong_type(thread)),
    }
}

fn constant_pool(thread: Env, class: &'static Class) -> Result<Option<Obj>> {
    let pool = class.file().map(|_| thread.instantiate(boot_class!(thread, "jdk/internal/reflect/ConstantPool")?));
    Ok(pool.transpose()?.inspect(|pool| {
        pool.at(offset!("jdk/internal/reflect/ConstantPool", "constantPoolOop")).store_ref(Some(class.mirror().obj()));
    }))
}

/// The arguments of a `ConstantPool` native: a class, and an index that has not been checked.
#[derive(Clone, Copy)]
struct Entry(&'static Class, i32);

arguments! {
    Entry = |source| { Unused::take(source)?; Entry(Argument::take(source)?, Argument::take(source)?) };
}

impl Entry {
    fn constant(self) -> Option<Constant<'static>> {
        self.0.pool().constant(PoolIndex(self.1.try_into().ok()?))
    }

    /// As class files number them.
    fn tag(self) -> i32 {
        self.constant().map_or(0, |constant| match constant {
            Constant::Utf8(_) => 1,
            Constant::Integer(_) => 3,
            Constant::Float(_) => 4,
            Constant::Long(_) => 5,
            Constant::Double(_) => 6,
            Constant::Class(_) => 7,
            Constant::String(_) => 8,
            Constant::Field(_) => 9,
            Constant::Method(member) => 10 + i32::from(member.is_interface),
            Constant::NameAndType { .. } => 12,
            Constant::MethodHandle { .. } => 15,
            Constant::MethodType(_) => 16,
            Constant::Dynamic { .. } => 17,
            Constant::InvokeDynamic { .. } => 18,
            Constant::Module(_) => 19,
            Constant::Package(_) => 20,
        })
    }

    fn throw_wrong_type(self, thread: Env) -> crate::Thrown {
        let is_inside = (1..self.0.pool().pool_len() as i32).contains(&self.1);
        let message = if is_inside { "Wrong type at constant pool index" } else { "Constant pool index out of bounds" };
        thread.throw(ILLEGAL_ARGUMENT, message)
    }

    fn load<const TAG: i32>(self, thread: Env) -> Result<u64> {
        if self.tag() != TAG {
            return Err(self.throw_wrong_type(thread));
        }
        Ok(self.0.resolve_constant(thread, PoolIndex(self.1 as u16))?.bits())
    }

    fn member_info(self, thread: Env) -> Result<Handle> {
        let Some(Constant::Field(member) | Constant::Method(member)) = self.constant() else {
            return Err(self.throw_wrong_type(thread));
        };
        thread.new_string_array([self.0.pool().class_name(member.class), member.name, member.descriptor])
    }
}
