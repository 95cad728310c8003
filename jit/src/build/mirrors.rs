//! What `java.lang.Class` objects are asked about their classes.

use classfile::{BasicType, Kind};
use report::DeoptReason;

use super::intrinsics::{Attempt, gives};
use super::{Arm, Builder};
use crate::abi::ClassId;
use crate::host::{KnownClass, Profile};
use crate::ir::{Access, Comparison, Op, RefType, Region, Test, Value};

/// The method of `java.lang.Class` with the same name.
#[derive(Clone, Copy, PartialEq)]
pub enum Query {
    IsInstance,
    Cast,
    IsAssignableFrom,
    GetSuperclass,
}

impl Builder<'_> {
    pub(super) fn mirrored_constant(&self, mirror: Value) -> Option<ClassId> {
        if let Op::Object(mirror) = self.graph[mirror].op { self.host.class_of_mirror(mirror) } else { None }
    }

    /// The record that a `java.lang.Class`, which is not null, stands for.
    fn mirrored(&mut self, mirror: Value) -> Value {
        if let Some(class) = self.mirrored_constant(mirror) {
            return self.graph.class(class);
        }
        self.load(Access::at(BasicType::Int, self.mirror_offset("vmclass"), Region::Constant), &[mirror], RefType::ANY)
    }

    fn mirror_offset(&self, field: &str) -> u32 {
        self.host.library_field("java/lang/Class", field).expect("the VM adds it").offset
    }

    pub(super) fn query_class(&mut self, query: Query, args: &[Value], arms: &mut Vec<Arm>) -> Attempt {
        let (mirror, object) = (args[0], args[args.len() - 1]);
        let unprofiled = Profile { null_seen: true, ..Profile::default() };
        match (query, self.mirrored_constant(mirror)) {
            (Query::IsInstance, Some(class)) => {
                let answers = self.instance_arms(object, class, &unprofiled);
                self.join(&answers).map(Some)
            }
            (Query::IsInstance, None) => {
                let (target, no) = (self.mirrored(mirror), self.graph.int(0));
                self.unless_null(arms, object, None, Some(no))?;
                let is_instance = self.is_instance_of_record(object, target);
                gives(self.truth(is_instance))
            }
            (Query::Cast, Some(class)) if self.may_bet(DeoptReason::ClassCheck) => {
                self.cast(object, class, &unprofiled)?;
                gives(object)
            }
            (Query::IsAssignableFrom, _) if self.may_bet(DeoptReason::NullCheck) => {
                let is_not_null = self.is_not_null(object);
                self.guard(is_not_null, DeoptReason::NullCheck)?;
                let [class, target] = [object, mirror].map(|mirror| self.mirrored(mirror));
                let found = self.emit(Op::Supertype, Kind::Int, &[class, target]);
                gives(self.truth(Comparison::new(found, Test::Eq, target)))
            }
            (Query::GetSuperclass, _) => {
                let offset = self.mirror_offset("vmsuper");
                let ty = RefType::within(self.host, Some(self.host.known_class(KnownClass::Class)));
                gives(self.load(Access::at(BasicType::Ref, offset, Region::Final(offset)), &[mirror], ty))
            }
            _ => Ok(None),
        }
    }
}
