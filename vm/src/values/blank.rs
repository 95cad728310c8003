//! Objects that no constructor completes, whose null-restricted fields must hold something all the same.
//!
//! Such a field gets a blank value, whose own fields are zero or blank. A flat field of zeroes reads as just that,
//! so the layout makes no difference.

use crate::Result;
use crate::heap::Obj;
use crate::thread::Thread;

/// Gives the object back, since it may have moved.
pub fn fill_null_restricted(thread: &Thread, object: Obj) -> Result<Obj> {
    if !object.class().has_null_restricted_fields {
        return Ok(object);
    }
    thread.scope(|| {
        let object = thread.handle(object);
        let fields = object.class().ancestry().flat_map(|class| &class.fields);
        for field in fields.filter(|field| field.is_null_restricted) {
            let class = field.holder().loader.load_type(thread, field.descriptor)?;
            let blank = fill_null_restricted(thread, thread.instantiate(class)?)?;
            field.store(thread, Some(object.obj()), blank.bits())?;
        }
        Ok(object.obj())
    })
}
