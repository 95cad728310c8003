//! Throwing and catching.

pub mod backtrace;
mod faults;

use std::sync::{LazyLock, OnceLock};

pub use self::faults::Fault;
use crate::class::Class;
use crate::heap::{Address, Handle, Obj, Root};
use crate::thread::Thread;
use crate::{boot_class, offset, strings, vm};

/// An exception is pending on the thread.
#[derive(Debug)]
#[must_use]
pub struct Thrown(());

pub type Result<T, E = Thrown> = std::result::Result<T, E>;

/// Thrown when there is no room even for a new error.
static SPARE_OUT_OF_MEMORY: LazyLock<Root> = LazyLock::new(|| Root::new(None));

impl Thread {
    pub fn exception(&self) -> Option<Obj> {
        Obj::from_bits(self.context.exception.get() as u64)
    }

    pub fn set_exception(&self, exception: Option<Obj>) {
        self.context.exception.set(Obj::to_bits(exception) as usize);
    }

    pub fn take_exception(&self) -> Option<Handle> {
        self.nullable(Obj::from_bits(self.context.exception.take() as u64))
    }

    /// For after C code or compiled code, which report an exception only by leaving it pending.
    pub fn check_exception(&self) -> Result<()> {
        if self.exception().is_some() { Err(Thrown(())) } else { Ok(()) }
    }

    /// Takes the pending exception if it is an instance of the named boot class; otherwise it stays.
    pub fn catch(&self, thrown: Thrown, class: &str) -> Result<Handle> {
        let matches = self.exception().is_some_and(|it| it.class().ancestry().any(|ancestor| ancestor.name == class));
        matches.then(|| self.take_exception()).flatten().ok_or(thrown)
    }

    pub fn throw_object(&self, exception: Obj) -> Thrown {
        self.set_exception(Some(exception));
        Thrown(())
    }

    /// Throws a new instance of a boot class, or whatever making it throws.
    #[cold]
    pub fn throw(&self, class: &str, message: impl AsRef<str>) -> Thrown {
        self.throw_with(class, Some(message.as_ref()))
    }

    #[cold]
    pub fn throw_with(&self, class: &str, message: Option<&str>) -> Thrown {
        self.throw_built(|| self.new_exception(class, message))
    }

    pub fn throw_caused_by(&self, class: &str, message: &str, cause: Option<Handle>) -> Thrown {
        self.throw_built(|| {
            let exception = self.new_exception(class, Some(message))?;
            if cause.is_some() {
                exception.set_ref(offset!("java/lang/Throwable", "cause"), cause);
            }
            Ok(exception)
        })
    }

    fn throw_built(&self, build: impl FnOnce() -> Result<Handle>) -> Thrown {
        self.set_exception(None);
        self.scope(|| build().map_or_else(|thrown| thrown, |exception| self.throw_object(exception.obj())))
    }

    fn new_exception(&self, class: &str, message: Option<&str>) -> Result<Handle> {
        if SPARE_OUT_OF_MEMORY.get().is_none() {
            crate::fatal(format_args!("could not boot the class library: {class}: {}", message.unwrap_or_default()));
        }
        match message {
            Some(message) => self.construct(class, "(Ljava/lang/String;)V", &[strings::new(self, message)?.into()]),
            None => self.construct(class, "()V", &[]),
        }
    }

    /// A throwable that is built without running Java code: that is quicker, and there may be no stack to run it on.
    fn new_bare(&self, class: &'static Class, message: Option<&str>) -> Result<Handle> {
        let error = self.handle(self.allocate_instance(class)?);
        error.set_ref(
            offset!("java/lang/Throwable", "detailMessage"),
            message.map(|it| strings::new(self, it)).transpose()?,
        );
        static DEFAULTS: OnceLock<[(u32, Address); 2]> = OnceLock::new();
        let throwable = boot_class!(self, "java/lang/Throwable")?;
        let defaults = DEFAULTS.get_or_init(|| {
            let field = |name| throwable.declared_field(name).expect("JDK 25 has the field");
            [("stackTrace", "UNASSIGNED_STACK"), ("suppressedExceptions", "SUPPRESSED_SENTINEL")]
                .map(|(name, constant)| (field(name).offset, field(constant).static_address()))
        });
        defaults.iter().for_each(|&(offset, constant)| error.obj().at(offset).store_ref(constant.load_ref()));
        error.set_ref(offset!("java/lang/Throwable", "cause"), error);
        self.fill_in_stack_trace(error)?;
        Ok(error)
    }

    /// Loads what the errors need, before they are needed.
    pub fn prepare_errors(&self) -> Result<()> {
        self.initialized_class("java/lang/StackOverflowError")?;
        let spare = self.new_bare(self.initialized_class("java/lang/OutOfMemoryError")?, Some("Java heap space"))?;
        // It is shared, so it must not collect suppressed exceptions.
        spare.set_ref(offset!("java/lang/Throwable", "suppressedExceptions"), None);
        SPARE_OUT_OF_MEMORY.set(Some(spare.obj()));
        Ok(())
    }

    #[cold]
    pub fn throw_stack_overflow(&self) -> Thrown {
        self.throw_built(|| self.new_bare(boot_class!(self, "java/lang/StackOverflowError")?, None))
    }

    /// For the runtime's own recursion.
    pub fn check_native_stack(&self) -> Result<()> {
        let here = 0u8;
        if (&raw const here as usize) < self.context.stack_limit.get() {
            Err(self.throw_stack_overflow())
        } else {
            Ok(())
        }
    }

    #[cold]
    pub fn throw_out_of_memory(&self, message: &str) -> Thrown {
        if vm().options.exit_on_out_of_memory {
            println!("Terminating due to java.lang.OutOfMemoryError: {message}");
            crate::launch::halt(3);
        }
        let Some(spare) = SPARE_OUT_OF_MEMORY.get() else {
            crate::fatal("the heap is too small to boot the class library")
        };
        if self.out_of_memory.replace(true) {
            return self.throw_object(spare);
        }
        let thrown =
            self.throw_built(|| self.new_bare(boot_class!(self, "java/lang/OutOfMemoryError")?, Some(message)));
        self.out_of_memory.set(false);
        thrown
    }
}
