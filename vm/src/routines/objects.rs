//! Natives on objects and classes that are too short to be worth a frame.

use jit::abi::{ClassFlags, HEADER_SIZE};

use super::{Routine, raw, routines};
use crate::class::Class;
use crate::heap::Obj;
use crate::natives;
use crate::thread::Thread;

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    Some(match class {
        "java/lang/Object" => routines! {
            Reads "hashCode" "()I" |this: Obj| Thread::current()?.try_identity_hash(this).ok();
            Writes "notify" "()V" |this: Obj| Thread::current()?.try_notify(this, 1).then_some(());
            Writes "notifyAll" "()V" |this: Obj| Thread::current()?.try_notify(this, usize::MAX).then_some(());
            Reads "clone" "()Ljava/lang/Object;" |this: Obj| clone(this);
        },
        "java/lang/System" => routines! {
            Reads "identityHashCode" "(Ljava/lang/Object;)I" |object: Obj| Thread::current()?.try_identity_hash(object).ok();
            Writes "nanoTime" "()J" | | Some(natives::nano_time());
            Writes "currentTimeMillis" "()J" | | Some(natives::epoch_millis());
        },
        "java/lang/Thread" => routines! {
            Reads "scopedValueCache" "()[Ljava/lang/Object;" | | Thread::current()?.scoped_value_cache.get();
        },
        "jdk/internal/misc/Unsafe" => routines! {
            Writes "copyMemory0" "(Ljava/lang/Object;JLjava/lang/Object;JJ)V"
            |_unsafe: u64, from: u64, from_offset: u64, to: u64, to_offset: u64, bytes: u64| {
                raw(to, to_offset).copy_from(raw(from, from_offset), bytes as usize);
                Some(())
            };
            Writes "setMemory0" "(Ljava/lang/Object;JJB)V" |_unsafe: u64, to: u64, offset: u64, bytes: u64, byte: i32| {
                raw(to, offset).fill(byte as u8, bytes as usize);
                Some(())
            };
        },
        "java/lang/Class" => routines! {
            Pure "isHidden" "()Z" |this: Obj| Some(Class::from_mirror(this).is_hidden);
            Pure "getSuperclass" "()Ljava/lang/Class;" |this: Obj| {
                Some(natives::superclass(Class::from_mirror(this))?.mirror().obj())
            };
        },
        "jdk/internal/reflect/Reflection" => routines! {
            Pure "getClassAccessFlags" "(Ljava/lang/Class;)I" |class: Obj| {
                Some(natives::access_flags(Class::from_mirror(class)))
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
