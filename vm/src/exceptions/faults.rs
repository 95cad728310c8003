//! The exceptions that instructions throw.

use super::{Result, Thrown};
use crate::class::Class;
use crate::class::module::describe_origins;
use crate::heap::Obj;
use crate::thread::Thread;
use crate::{boot_class, offset};

/// Why an instruction throws, for the exceptions that can be hot.
#[derive(Clone, Copy)]
pub enum Fault<'a> {
    NullPointer,
    DivisionByZero,
    /// The index and the length.
    OutOfBounds(i32, usize),
    /// The object's class, and the one that it is not.
    ClassCast(&'a Class, &'a Class),
}

impl Thread {
    /// The exception for a fault at the current instruction, as its constructor would leave it.
    pub fn new_fault(&self, fault: Fault) -> Result<Obj> {
        let new = |class: Result<&'static Class>, message: Option<&str>| {
            let class = class?;
            class.initialize(self)?;
            self.new_bare(class, message)
        };
        let exception = match fault {
            Fault::NullPointer => {
                let exception = new(boot_class!(self, "java/lang/NullPointerException"), None)?;
                // The message is then worked out from the trace, if it is ever asked for.
                exception.set(offset!("java/lang/NullPointerException", "extendedMessageState"), 1i32);
                exception
            }
            Fault::DivisionByZero => new(boot_class!(self, "java/lang/ArithmeticException"), Some("/ by zero"))?,
            Fault::OutOfBounds(index, length) => {
                let message = format!("Index {index} out of bounds for length {length}");
                new(boot_class!(self, "java/lang/ArrayIndexOutOfBoundsException"), Some(&message))?
            }
            Fault::ClassCast(class, target) => {
                let origins = describe_origins(class, target);
                let message = format!("class {class} cannot be cast to class {target} ({origins})");
                new(boot_class!(self, "java/lang/ClassCastException"), Some(&message))?
            }
        };
        Ok(exception.obj())
    }

    #[cold]
    fn throw_fault(&self, fault: Fault) -> Thrown {
        self.throw_built(|| self.new_fault(fault).map(|exception| self.handle(exception)))
    }

    pub fn throw_null_pointer(&self) -> Thrown {
        self.throw_fault(Fault::NullPointer)
    }

    pub fn throw_out_of_bounds(&self, index: i32, length: usize) -> Thrown {
        self.throw_fault(Fault::OutOfBounds(index, length))
    }

    pub fn throw_division_by_zero(&self) -> Thrown {
        self.throw_fault(Fault::DivisionByZero)
    }

    pub fn throw_class_cast(&self, object: Obj, target: &Class) -> Thrown {
        self.throw_fault(Fault::ClassCast(object.class(), target))
    }

    #[cold]
    pub fn throw_not_implemented(&self, receiver: Obj, interface: &Class) -> Thrown {
        let message = format!("Class {} does not implement the requested interface {interface}", receiver.class());
        self.throw("java/lang/IncompatibleClassChangeError", message)
    }
}
