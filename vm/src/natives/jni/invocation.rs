//! The `JavaVM`, through which C code attaches its own threads.

use std::ffi::c_int;
use std::sync::LazyLock;

use jni_sys::{JNI_EDETACHED, JNI_EEXIST, JNI_ERR, JNI_EVERSION, JNI_OK, JavaVMAttachArgs};

use super::text::Text;
use super::{env_of, object_at, supports};
use crate::boot;
use crate::heap::Address;
use crate::thread::Thread;

/// A `JavaVM*`: the address of a pointer to its functions.
pub fn java_vm() -> usize {
    static FUNCTIONS: LazyLock<[usize; 8]> = LazyLock::new(|| {
        let null = std::ptr::null::<()>();
        [null, null, null, destroy as _, attach::<false> as _, detach as _, get_env as _, attach::<true> as _]
            .map(|it| it as usize)
    });
    static VM: LazyLock<usize> = LazyLock::new(|| FUNCTIONS.as_ptr() as usize);
    &raw const *VM as usize
}

/// The launcher owns the VM.
extern "C" fn destroy() -> c_int {
    JNI_ERR
}

/// Also refuses JVMTI, whose versions are not JNI's.
extern "C" fn get_env(_: usize, env: &mut usize, version: c_int) -> c_int {
    *env = Thread::current().filter(|_| supports(version)).map_or(0, env_of);
    match Thread::current() {
        None => JNI_EDETACHED,
        Some(_) if supports(version) => JNI_OK,
        Some(_) => JNI_EVERSION,
    }
}

extern "C" fn attach<const DAEMON: bool>(_: usize, env: &mut usize, arguments: Option<&JavaVMAttachArgs>) -> c_int {
    if let Some(thread) = Thread::current() {
        *env = env_of(thread);
        return JNI_OK;
    }
    let Ok(thread) = Thread::attach() else { return JNI_ERR };
    let arguments = arguments.filter(|arguments| supports(arguments.version));
    let created = thread.scope(|| {
        let group = thread.nullable(arguments.and_then(|it| object_at(it.group as u64)));
        let name = arguments.and_then(|it| Text::at(Address(it.name as usize)).0);
        thread.create_object(group.unwrap_or_else(boot::main_group), thread.nullable_string(name.as_deref())?, DAEMON)
    });
    if created.is_err() {
        thread.detach();
        return JNI_ERR;
    }
    thread.leave_java();
    *env = env_of(thread);
    JNI_OK
}

extern "C" fn detach() -> c_int {
    let Some(thread) = Thread::current() else { return JNI_OK };
    if thread.stack.top.get().is_some() {
        return JNI_ERR;
    }
    thread.enter_java();
    thread.jni.local_frames.take();
    thread.end_object();
    thread.detach();
    JNI_OK
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(first: Option<&mut usize>, capacity: c_int, count: Option<&mut c_int>) -> c_int {
    first.into_iter().filter(|_| capacity > 0).for_each(|first| *first = java_vm());
    count.into_iter().for_each(|count| *count = 1);
    JNI_OK
}

/// Only a library that this VM has loaded can get here.
#[unsafe(no_mangle)]
extern "C" fn JNI_CreateJavaVM() -> c_int {
    JNI_EEXIST
}
