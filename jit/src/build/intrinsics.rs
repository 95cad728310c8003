//! Library methods that the compiler knows. Each works without its intrinsic, which is used where it applies.

use classfile::{BasicType, BinaryOp, Kind};
use report::DeoptReason;

use super::mirrors::Query;
use super::raw_memory::RawAccess;
use super::{Builder, Step};
use crate::abi::{self, ThreadContext};
use crate::host::{Constant, Dispatch, KnownClass, MethodFlags, MethodInfo};
use crate::ir::{Access, Comparison, Math, Op, Record, RefType, Region, Test, Value};
use crate::metadata::Verdict;

#[derive(Clone, Copy, PartialEq)]
enum Intrinsic {
    /// The operation on the arguments as they are.
    Plain(Op),
    RotateRight,
    Power,
    RefersTo,
    ProfileBoolean,
    /// Has nothing to do for a handle that is a constant.
    CheckCustomized,
    KeepAlive,
    Fence(bool),
    CheckIndex,
    IsConstant,
    GetClass,
    Clone,
    /// `valueOf`, whose result is known to hold its argument.
    Box,
    CallerClass,
    IdentityHash,
    CurrentThread,
    ArrayCopy,
    Class(Query),
    NewArray,
    UninitializedArray,
    AllocateInstance,
    Raw(RawAccess),
}

fn find(class: &str, method: &MethodInfo) -> Option<Intrinsic> {
    use Intrinsic::*;
    let math = |op| Plain(Op::Math(op));
    let kinds = || method.parameters.iter().map(|parameter| parameter.ty.kind());
    let is_uniform = kinds().all(|kind| Some(kind) == kinds().next());
    Some(match (class, method.name) {
        ("java.lang.Math", "pow") => Power,
        ("java.lang.Math" | "java.lang.StrictMath", name) if is_uniform => math(match name {
            "sqrt" => Math::Sqrt,
            "abs" => Math::Abs,
            "min" => Math::Min,
            "max" => Math::Max,
            "fma" => Math::Fma,
            "floor" => Math::Floor,
            "ceil" => Math::Ceil,
            "rint" => Math::Rint,
            "multiplyHigh" => Math::MultiplyHigh,
            "unsignedMultiplyHigh" => Math::UnsignedMultiplyHigh,
            _ => return None,
        }),
        ("java.lang.Integer" | "java.lang.Long", name) => match name {
            "numberOfLeadingZeros" => math(Math::LeadingZeros),
            "numberOfTrailingZeros" => math(Math::TrailingZeros),
            "bitCount" => math(Math::BitCount),
            "reverseBytes" => math(Math::ReverseBytes),
            "rotateLeft" => math(Math::RotateLeft),
            "rotateRight" => RotateRight,
            "valueOf" if matches!(method.parameters[..], [only] if only.ty != BasicType::Ref) => Box,
            "compare" => Plain(Op::Binary(BinaryOp::Compare)),
            "compareUnsigned" => math(Math::CompareUnsigned),
            _ => return None,
        },
        ("java.lang.Float", "floatToRawIntBits" | "intBitsToFloat")
        | ("java.lang.Double", "doubleToRawLongBits" | "longBitsToDouble") => math(Math::Reinterpret),
        ("java.lang.Object", "getClass") => GetClass,
        ("java.lang.Object", "clone") => Clone,
        ("java.lang.Object", "hashCode") | ("java.lang.System", "identityHashCode") => IdentityHash,
        ("java.lang.System", "arraycopy") => ArrayCopy,
        ("java.lang.Thread", "currentThread" | "currentCarrierThread") => CurrentThread,
        ("java.lang.Thread", "onSpinWait") => Fence(false),
        ("java.lang.Thread", "ensureMaterializedForStackWalk") | ("java.lang.ref.Reference", "reachabilityFence") => {
            KeepAlive
        }
        ("java.lang.ref.Reference" | "java.lang.ref.PhantomReference", "refersTo0") => RefersTo,
        ("java.lang.Class", "isInstance") => Class(Query::IsInstance),
        ("java.lang.Class", "cast") => Class(Query::Cast),
        ("java.lang.Class", "isAssignableFrom") => Class(Query::IsAssignableFrom),
        ("java.lang.Class", "getSuperclass") => Class(Query::GetSuperclass),
        ("java.lang.reflect.Array", "newArray") => NewArray,
        ("java.lang.invoke.MethodHandleImpl", "profileBoolean") => ProfileBoolean,
        ("java.lang.invoke.MethodHandleImpl", "isCompileConstant") => IsConstant,
        ("java.lang.invoke.Invokers", "checkCustomized") => CheckCustomized,
        ("jdk.internal.reflect.Reflection", "getCallerClass") => CallerClass,
        ("jdk.internal.util.Preconditions", "checkIndex") => CheckIndex,
        ("jdk.internal.misc.Unsafe", "fullFence") => Fence(true),
        ("jdk.internal.misc.Unsafe", "loadFence" | "storeFence" | "storeStoreFence") => Fence(false),
        ("jdk.internal.misc.Unsafe", "allocateInstance") => AllocateInstance,
        ("jdk.internal.misc.Unsafe", "allocateUninitializedArray0") => UninitializedArray,
        ("jdk.internal.misc.Unsafe", _) => Raw(RawAccess::of(method)?),
        _ => return None,
    })
}

/// An intrinsic's result, or `None` if it does not apply and has added nothing that matters.
pub(super) type Attempt = Step<Option<Option<Value>>>;

pub(super) fn gives(value: Value) -> Attempt {
    Ok(Some(Some(value)))
}

impl Builder<'_> {
    fn intrinsic(&self, method: &MethodInfo) -> Option<Intrinsic> {
        method.flags.contains(MethodFlags::LIBRARY).then(|| find(&self.host.class(method.holder).name, method))?
    }

    /// Expands `method` if it is an intrinsic. `call` makes the real call, for the cases that it does not cover.
    pub(super) fn call_intrinsic_or(
        &mut self,
        method: &MethodInfo,
        args: &[Value],
        call: impl Fn(&mut Self) -> Step<Option<Value>> + Copy,
    ) -> Step<Option<Value>> {
        let call = |builder: &mut Self| builder.call_routine_or(method, args, call);
        let Some(intrinsic) = self.intrinsic(method) else { return call(self) };
        let arms = self.arms(|builder, arms| match builder.expand(intrinsic, method, args, arms)? {
            Some(result) => {
                builder.note(method.id, Verdict::Intrinsic);
                Ok(result)
            }
            None => call(builder),
        });
        self.join_completed(&arms)
    }

    /// A virtual call of `Object.hashCode` reads the header if that is the method that it finds.
    pub(super) fn call_intrinsic_unless_overridden(
        &mut self,
        method: &MethodInfo,
        dispatch: Dispatch,
        args: &[Value],
        call: impl Fn(&mut Self) -> Step<Option<Value>> + Copy,
    ) -> Step<Option<Value>> {
        if self.intrinsic(method) != Some(Intrinsic::IdentityHash) {
            return call(self);
        }
        let arms = self.arms(|builder, arms| {
            let target = builder.look_up(dispatch, args[0])?;
            let is_overridden = builder.compare_with(target, Test::Ne, method.id.0.into());
            builder.when(arms, is_overridden, 0.7, call)?;
            builder.expand(Intrinsic::IdentityHash, method, args, arms)?;
            builder.call_routine_or(method, args, call)
        });
        self.join_completed(&arms)
    }

    /// A fast path may be added to `arms`, leaving the rest to the real method.
    fn expand(
        &mut self,
        intrinsic: Intrinsic,
        method: &MethodInfo,
        args: &[Value],
        arms: &mut Vec<super::Arm>,
    ) -> Attempt {
        let kind = method.result.map_or(Kind::Int, |result| result.ty.kind());
        match intrinsic {
            Intrinsic::Plain(op) => gives(self.emit(op, kind, args)),
            Intrinsic::RotateRight => {
                let distance = self.emit(Op::Math(Math::Negate), Kind::Int, &args[1..]);
                gives(self.emit(Op::Math(Math::RotateLeft), kind, &[args[0], distance]))
            }
            Intrinsic::Power if self.graph.bits(args[1]) == Some(2f64.to_bits()) => {
                gives(self.binary(BinaryOp::Mul, args[0], args[0]))
            }
            Intrinsic::Power => Ok(None),
            Intrinsic::RefersTo => {
                let field = self.host.library_field("java/lang/ref/Reference", "referent").expect("the library has it");
                // A value is never a referent, so it need not be on the heap to be compared.
                let (referent, other) =
                    (self.load_field(args[0], &field)?, self.emit(Op::Handle, Kind::Ref, &args[1..]));
                gives(self.truth(Comparison::new(referent, Test::Eq, other)))
            }
            Intrinsic::ProfileBoolean => self.profile_boolean(args[0], args[1]),
            Intrinsic::CheckCustomized => Ok(matches!(self.graph[args[0]].op, Op::Object(_)).then_some(None)),
            Intrinsic::KeepAlive => {
                let handle = self.emit(Op::Handle, Kind::Ref, args);
                self.effect(Op::KeepAlive, &[handle]);
                Ok(Some(None))
            }
            Intrinsic::Fence(is_full) => {
                self.effect(Op::Fence(is_full), &[]);
                Ok(Some(None))
            }
            Intrinsic::CheckIndex => self.guard_index(args[0], args[1]),
            Intrinsic::IsConstant => {
                let is_constant = matches!(self.graph[args[0]].op, Op::Const(_) | Op::Object(_));
                gives(self.graph.int(is_constant.into()))
            }
            Intrinsic::Box => {
                let boxed = self.inline_or_call(method.id, args)?;
                boxed.inspect(|&boxed| self.finals.insert(self.block, (boxed, abi::HEADER_SIZE as i32), args[0]));
                Ok(Some(boxed))
            }
            Intrinsic::Clone => Ok(self.clone_array(args[0])?.map(Some)),
            Intrinsic::GetClass => {
                let class = self.class_of(args[0]);
                let ty = RefType::exactly(self.host.known_class(KnownClass::Class));
                gives(self.emit_reference(Op::Record(Record::Mirror), ty, &[class]))
            }
            Intrinsic::CallerClass => {
                let mut callers = self.scopes.iter().rev().skip(1).map(|scope| &scope.method);
                let caller = callers.find(|caller| !caller.flags.contains(MethodFlags::REFLECTIVE));
                let mirror = caller.map(|caller| self.host.mirror(caller.holder));
                Ok(mirror.map(|mirror| Some(self.graph.object(self.host, mirror))))
            }
            Intrinsic::IdentityHash => {
                let zero = self.graph.int(0);
                self.unless_null(arms, args[0], None, Some(zero))?;
                let hash = self.header_hash(args[0]);
                let is_there = Comparison::new(hash, Test::Ne, zero);
                self.when(arms, is_there, 0.99, |_| Ok(Some(hash))).map(|()| None)
            }
            Intrinsic::CurrentThread => gives(self.current_thread()),
            Intrinsic::ArrayCopy => self.array_copy(args, arms).map(|()| None),
            Intrinsic::Class(query) => self.query_class(query, args, arms),
            Intrinsic::NewArray | Intrinsic::UninitializedArray => {
                let [mirror, length] = args[args.len() - 2..] else { return Ok(None) };
                let Op::Object(mirror) = self.graph[mirror].op else { return Ok(None) };
                let Some(class) = self.host.array_of_mirror(mirror) else { return Ok(None) };
                gives(self.allocate_array(class, length)?)
            }
            Intrinsic::AllocateInstance => {
                let class = self.mirrored_constant(args[1]).filter(|&class| self.host.can_allocate_bare(class));
                Ok(class.map(|class| Some(self.allocate(class))))
            }
            Intrinsic::Raw(access) => self.raw_access(access, &args[1..], arms),
        }
    }

    /// Lambda forms are shared, so a `guardWithTest` handle keeps counts of its own outcomes in an array.
    fn profile_boolean(&mut self, outcome: Value, counters: Value) -> Attempt {
        let Op::Object(counters) = self.graph[counters].op else { return Ok(None) };
        let count = |index: u32| match self.host.read(Some(counters), abi::ARRAY_BASE + 4 * index, BasicType::Int) {
            Some(Constant::Bits(count)) => count as u32,
            _ => 0,
        };
        let (falses, trues) = (count(0), count(1));
        if falses.min(trues) == 0 && falses.max(trues) > 0 {
            // If this fails, the interpreter counts the other outcome, so it fails once.
            let as_ever = self.compare_with(outcome, if falses == 0 { Test::Ne } else { Test::Eq }, 0);
            self.guard(as_ever, DeoptReason::Unreached)?;
            return gives(self.graph.int((falses == 0).into()));
        }
        self.outcomes = Some((outcome, [trues, falses]));
        gives(outcome)
    }

    fn guard_index(&mut self, index: Value, length: Value) -> Attempt {
        if !self.may_bet(DeoptReason::RangeCheck) {
            return Ok(None);
        }
        let is_length = self.compare_with(length, Test::Ge, 0);
        self.guard(is_length, DeoptReason::RangeCheck)?;
        self.guard(Comparison::new(index, Test::Below, length), DeoptReason::RangeCheck)?;
        gives(index)
    }

    fn current_thread(&mut self) -> Value {
        let thread = self.graph.thread();
        let offset = std::mem::offset_of!(ThreadContext, object_root) as u32;
        let root = self.load(Access::at(BasicType::Int, offset, Region::Constant), &[thread], RefType::ANY);
        let ty =
            RefType { non_null: true, ..RefType::within(self.host, Some(self.host.known_class(KnownClass::Thread))) };
        self.load(Access::at(BasicType::Ref, 0, Region::Constant), &[root], ty)
    }
}
