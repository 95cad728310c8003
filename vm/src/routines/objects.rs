//! Natives that are too short to be worth a frame. Each shares its logic with the native, which runs if it declines.

use jit::abi::ClassFlags;

use super::{Routine, raw, routines};
use crate::class::Class;
use crate::heap::Obj;
use crate::thread::Thread;
use crate::{arrays, clock};

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    Some(match class {
        "java/lang/Object" => routines! {
            Reads "hashCode" "()I" |this: Obj| Thread::current()?.try_identity_hash(this).ok();
            Writes "notify" "()V" |this: Obj| Thread::current()?.try_notify(this, 1).then_some(());
            Writes "notifyAll" "()V" |this: Obj| Thread::current()?.try_notify(this, usize::MAX).then_some(());
            Reads "clone" "()Ljava/lang/Object;" |this: Obj| arrays::try_clone(Thread::current()?, this);
        },
        "java/lang/System" => routines! {
            Reads "identityHashCode" "(Ljava/lang/Object;)I" |object: Obj| Thread::current()?.try_identity_hash(object).ok();
            Writes "nanoTime" "()J" | | Some(clock::nano_time());
            Writes "currentTimeMillis" "()J" | | Some(clock::epoch_millis());
        },
        "jdk/internal/misc/VM" => routines! {
            Writes "getNanoTimeAdjustment" "(J)J" |second: u64| Some(clock::nanos_since(second as i64));
        },
        "java/lang/Thread" => routines! {
            Reads "scopedValueCache" "()[Ljava/lang/Object;" | | Thread::current()?.scoped_value_cache.get();
        },
        "jdk/internal/misc/Unsafe" => routines! {
            Writes "copyMemory0" "(Ljava/lang/Object;JLjava/lang/Object;JJ)V"
            |_unsafe: u64, from: u64, from_offset: u64, to: u64, to_offset: u64, bytes: u64| {
                raw(to, to_offset).copy_from(raw(from, from_offset), short(bytes)?);
                Some(())
            };
            Writes "setMemory0" "(Ljava/lang/Object;JJB)V" |_unsafe: u64, to: u64, offset: u64, bytes: u64, byte: i32| {
                raw(to, offset).fill(byte as u8, short(bytes)?);
                Some(())
            };
        },
        "java/lang/Class" => routines! {
            Pure "isHidden" "()Z" |this: Obj| Some(Class::from_mirror(this).is_hidden);
        },
        "jdk/internal/reflect/Reflection" => routines! {
            Pure "getClassAccessFlags" "(Ljava/lang/Class;)I" |class: Obj| {
                Some(Class::from_mirror(class).access_flags())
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

/// Longer stretches are left to the native, which stops early if a mapped file turns out to be truncated.
fn short(bytes: u64) -> Option<usize> {
    (bytes <= 16 << 10).then_some(bytes as usize)
}
