//! The functions that the JDK's libraries import from `libjvm.so`.
//!
//! Most serve natives that are implemented in Rust here, so the C code that would call them never runs. The libraries
//! still need them to exist in order to load.

use std::ffi::{CStr, VaList, c_char, c_int, c_void};

use parking_lot::lock_api::RawReentrantMutex;

use super::{jni, libraries, system};
use crate::thread::Thread;

type RawMonitor = RawReentrantMutex<parking_lot::RawMutex, parking_lot::RawThreadId>;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: VaList) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: VaList) -> c_int;
}

/// For C code that is called by Java but passes no `JNIEnv`.
fn throw_from_c(class: &str, message: String) {
    match Thread::current() {
        Some(thread) => jni::in_java(thread, || _ = thread.throw(class, message)),
        None => crate::fatal(message),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(path: *const c_char, throws: bool) -> *mut c_void {
    // SAFETY: the path is terminated, and `dlerror` describes a `dlopen` that has just failed.
    unsafe {
        let library = libc::dlopen(path, libc::RTLD_LAZY);
        if library.is_null() && throws {
            let [path, cause] = [path, libc::dlerror()].map(|text| CStr::from_ptr(text).to_string_lossy());
            throw_from_c("java/lang/UnsatisfiedLinkError", format!("{path}: {cause}"));
        }
        library
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: *mut c_void) {
    // SAFETY: the handle came from `JVM_LoadLibrary`.
    unsafe { libc::dlclose(library) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the handle came from `dlopen`, and the name is terminated.
    unsafe { libc::dlsym(library, name) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> *mut c_void {
    libraries::open_in_jdk("libzip.so").unwrap_or_else(|cause| crate::fatal(cause)).into_raw()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: c_int) -> bool {
    jni::supports(version)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}

#[unsafe(no_mangle)]
pub extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    crate::clock::nano_time()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> c_int {
    system::processors()
}

/// Milliseconds since the whole heap was last looked at, at most. RMI asks for a collection when this is high.
#[unsafe(no_mangle)]
extern "C" fn JVM_MaxObjectInspectionAge() -> i64 {
    crate::vm().started.elapsed().as_millis() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMonitor> {
    Box::new(RawMonitor::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_: Box<RawMonitor>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMonitor) -> c_int {
    monitor.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: &RawMonitor) {
    // SAFETY: the caller has entered it.
    unsafe { monitor.unlock() }
}

/// Unlike `vsnprintf`, gives -1 if the text does not fit.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, rest: VaList) -> c_int {
    // SAFETY: the caller keeps `vsnprintf`'s contract.
    let length = if size as isize > 0 { unsafe { vsnprintf(buffer, size, format, rest) } } else { -1 };
    if (length as usize) < size { length } else { -1 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut libc::FILE, format: *const c_char, rest: VaList) -> c_int {
    // SAFETY: the caller keeps `vfprintf`'s contract.
    unsafe { vfprintf(file, format, rest) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_snprintf(buffer: *mut c_char, size: usize, format: *const c_char, rest: ...) -> c_int {
    // SAFETY: the caller keeps `snprintf`'s contract.
    unsafe { jio_vsnprintf(buffer, size, format, rest) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_fprintf(file: *mut libc::FILE, format: *const c_char, rest: ...) -> c_int {
    // SAFETY: the caller keeps `fprintf`'s contract.
    unsafe { vfprintf(file, format, rest) }
}

#[cold]
pub fn throw_missing(function: &str) -> usize {
    throw_from_c("java/lang/UnsupportedOperationException", format!("flatjvm does not support {function}"));
    0
}

macro_rules! unsupported {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> usize {
            throw_missing(stringify!($name))
        }
    )*};
}

unsupported! {
    JVM_AddModuleExports JVM_AddModuleExportsToAll JVM_AddModuleExportsToAllUnnamed JVM_AddReadsModule
    JVM_AreNestMates JVM_ArrayCopy JVM_AssertionStatusDirectives JVM_BeforeHalt JVM_CallStackWalk
    JVM_ConstantPoolGetClassAt JVM_ConstantPoolGetClassAtIfLoaded JVM_ConstantPoolGetClassRefIndexAt
    JVM_ConstantPoolGetDoubleAt JVM_ConstantPoolGetFieldAt JVM_ConstantPoolGetFieldAtIfLoaded
    JVM_ConstantPoolGetFloatAt JVM_ConstantPoolGetIntAt JVM_ConstantPoolGetLongAt JVM_ConstantPoolGetMemberRefInfoAt
    JVM_ConstantPoolGetMethodAt JVM_ConstantPoolGetMethodAtIfLoaded JVM_ConstantPoolGetNameAndTypeRefIndexAt
    JVM_ConstantPoolGetNameAndTypeRefInfoAt JVM_ConstantPoolGetSize JVM_ConstantPoolGetStringAt
    JVM_ConstantPoolGetTagAt JVM_ConstantPoolGetUTF8At JVM_CreateThreadSnapshot JVM_CurrentCarrierThread
    JVM_CurrentThread JVM_CurrentTimeMillis JVM_DefineArchivedModules JVM_DefineClassWithSource JVM_DefineModule
    JVM_DesiredAssertionStatus JVM_DumpClassListToFile JVM_DumpDynamicArchive JVM_DumpThreads
    JVM_EnsureMaterializedForStackWalk_func JVM_ExpandStackFrameInfo JVM_FillInStackTrace JVM_FindClassFromBootLoader
    JVM_FindClassFromCaller JVM_FindClassFromClass JVM_FindLoadedClass JVM_FindPrimitiveClass
    JVM_FindScopedValueBindings JVM_FindSignal JVM_FreeMemory JVM_GC JVM_GetAllThreads
    JVM_GetAndClearReferencePendingList JVM_GetArrayElement JVM_GetArrayLength JVM_GetCDSConfigStatus
    JVM_GetCPClassNameUTF JVM_GetCPFieldClassNameUTF JVM_GetCPFieldModifiers JVM_GetCPFieldSignatureUTF
    JVM_GetCPMethodClassNameUTF JVM_GetCPMethodModifiers JVM_GetCPMethodNameUTF JVM_GetCPMethodSignatureUTF
    JVM_GetCallerClass JVM_GetClassAccessFlags JVM_GetClassAnnotations JVM_GetClassCPEntriesCount JVM_GetClassCPTypes
    JVM_GetClassConstantPool JVM_GetClassDeclaredConstructors JVM_GetClassDeclaredFields JVM_GetClassDeclaredMethods
    JVM_GetClassFieldsCount JVM_GetClassFileVersion JVM_GetClassInterfaces JVM_GetClassMethodsCount
    JVM_GetClassNameUTF JVM_GetClassSignature JVM_GetClassTypeAnnotations JVM_GetDeclaredClasses JVM_GetDeclaringClass
    JVM_GetEnclosingMethodInfo JVM_GetExtendedNPEMessage JVM_GetFieldIxModifiers JVM_GetFieldTypeAnnotations
    JVM_GetMethodIxArgsSize JVM_GetMethodIxByteCode JVM_GetMethodIxByteCodeLength
    JVM_GetMethodIxExceptionIndexes JVM_GetMethodIxExceptionTableEntry JVM_GetMethodIxExceptionTableLength
    JVM_GetMethodIxExceptionsCount JVM_GetMethodIxLocalsCount JVM_GetMethodIxMaxStack JVM_GetMethodIxModifiers
    JVM_GetMethodIxNameUTF JVM_GetMethodIxSignatureUTF JVM_GetMethodParameters JVM_GetMethodTypeAnnotations
    JVM_GetNanoTimeAdjustment JVM_GetNestHost JVM_GetNestMembers JVM_GetNextThreadIdOffset JVM_GetPermittedSubclasses
    JVM_GetPrimitiveArrayElement JVM_GetProperties JVM_GetRandomSeedForDumping JVM_GetRecordComponents
    JVM_GetSimpleBinaryName JVM_GetStackTrace JVM_GetSystemPackage JVM_GetSystemPackages JVM_GetTemporaryDirectory
    JVM_GetVmArguments JVM_Halt JVM_HasReferencePendingList JVM_HoldsLock JVM_IHashCode JVM_InitAgentProperties
    JVM_InitClassName JVM_InitStackTraceElement JVM_InitStackTraceElementArray JVM_InitializeFromArchive
    JVM_InternString JVM_Interrupt JVM_InvokeMethod JVM_IsConstructorIx JVM_IsContainerized
    JVM_IsContinuationsSupported JVM_IsFinalizationEnabled JVM_IsForeignLinkerSupported JVM_IsHiddenClass
    JVM_IsInterface JVM_IsPreviewEnabled JVM_IsRecord JVM_IsSameClassPackage JVM_IsUseContainerSupport
    JVM_IsVMGeneratedMethodIx JVM_LatestUserDefinedLoader JVM_LogLambdaFormInvoker JVM_LookupDefineClass
    JVM_LookupLambdaProxyClassFromArchive JVM_MaxMemory JVM_MoreStackWalk JVM_NeedsClassInitBarrierForCDS JVM_NewArray
    JVM_NewInstanceFromConstructor JVM_NewMultiArray JVM_PhantomReferenceRefersTo JVM_PrintWarningAtDynamicAgentLoad
    JVM_RaiseSignal JVM_ReferenceClear JVM_ReferenceRefersTo JVM_RegisterContinuationMethods
    JVM_RegisterLambdaProxyClassForArchiving JVM_RegisterSignal JVM_ReleaseUTF JVM_ReportFinalizationComplete
    JVM_ScopedValueCache JVM_SetArrayElement JVM_SetBootLoaderUnnamedModule JVM_SetCurrentThread
    JVM_SetNativeThreadName JVM_SetPrimitiveArrayElement JVM_SetScopedValueCache JVM_SetStackWalkContinuation
    JVM_SetThreadPriority JVM_SleepNanos JVM_StartThread JVM_TakeVirtualThreadListToUnblock JVM_TotalMemory
    JVM_VirtualThreadDisableSuspend JVM_VirtualThreadEnd JVM_VirtualThreadMount JVM_VirtualThreadPinnedEvent
    JVM_VirtualThreadStart JVM_VirtualThreadUnmount JVM_WaitForReferencePendingList JVM_Yield
}
