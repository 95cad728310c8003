//! Natives on objects and classes that are too short to be worth a frame.

use jit::abi::{ClassFlags, HEADER_SIZE};

use super::{Routine, routines};
use crate::class::Class;
use crate::heap::{Obj, references};
use crate::thread::Thread;

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    Some(match class {
        "java/lang/Object" => routines! {
            Reads "hashCode" "()I" |this: Obj| Some(Thread::current()?.identity_hash(this));
            Reads "clone" "()Ljava/lang/Object;" |this: Obj| clone(this);
        },
        "java/lang/System" => routines! {
            Reads "identityHashCode" "(Ljava/lang/Object;)I" |object: Obj| Some(Thread::current()?.identity_hash(object));
            Writes "nanoTime" "()J" | | Some(crate::natives::nano_time());
        },
        "java/lang/Class" => routines! {
            Pure "isAssignableFrom" "(Ljava/lang/Class;)Z" |this: Obj, other: Obj| {
                Some(Class::from_mirror(other).is_subtype_of(Class::from_mirror(this)))
            };
            Pure "isHidden" "()Z" |this: Obj| Some(Class::from_mirror(this).is_hidden);
            Pure "getSuperclass" "()Ljava/lang/Class;" |this: Obj| {
                Some(Some(Class::from_mirror(this)).filter(|class| !class.is_interface())?.superclass?.mirror().obj())
            };
        },
        "jdk/internal/reflect/Reflection" => routines! {
            Pure "getClassAccessFlags" "(Ljava/lang/Class;)I" |class: Obj| {
                Some(i32::from(Class::from_mirror(class).file()?.flags.bits()))
            };
        },
        "java/lang/ref/Reference" | "java/lang/ref/PhantomReference" => routines! {
            Reads "refersTo0" "(Ljava/lang/Object;)Z" |this: Obj, other: Option<Obj>| {
                Some(references::referent(this).load_ref() == other)
            };
        },
        "java/lang/IdentityException" => routines! {
            Reads "requireIdentity" "(Ljava/lang/Object;)V" |object: Option<Obj>| {
                object.is_none_or(|object| !object.has(ClassFlags::VALUE)).then_some(())
            };
        },
        _ => return None,
    })
}

#[inline(always)]
fn clone(original: Obj) -> Option<Obj> {
    let class = original.class();
    if class.has(ClassFlags::ARRAY) {
        return super::arrays::copy_range(original, 0, original.length() as i32, class);
    }
    let is_plain = !class.has(ClassFlags::WEAK | ClassFlags::FINALIZABLE) && class.flat_fields.is_empty();
    let is_cloneable = class.supertypes.iter().any(|supertype| supertype.name == "java/lang/Cloneable");
    let thread = Thread::current().filter(|_| is_plain && is_cloneable)?;
    let twin = thread.allocate_from_buffer(class.id, original.size())?;
    twin.at(HEADER_SIZE).copy_elements_from(original.at(HEADER_SIZE), original.size() - HEADER_SIZE as usize);
    Some(twin)
}
