//! The compiler's view of the VM, for one compilation.

use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use classfile::{BasicType, Instruction, PoolIndex};
use jit::NullStrategy;
use jit::abi::{self, ClassId, MethodId};
use jit::convention::Convention;
use jit::host::{
    Body, CallSite, Callee, ClassInfo, Constant, Dispatch, Entries, Field, Host, KnownClass, LeafFunction, MethodInfo,
    ObjectId, Ownership, Profile, Site,
};
use report::DeoptReason;
use smallvec::SmallVec;

use super::assumptions::{self, Assumption};
use super::compilation::Compilation;
use super::describe::{self};
use super::profile::{op_at, profile_at};
use super::version::Code;
use super::{helpers, log, stubs};
use crate::class::loader::Loader;
use crate::class::{self, Class, Linker, Loadable, Method, dynamic};
use crate::heap::{Address, Obj, Root};
use crate::{values, vm};

fn can_run(method: &&'static Method) -> bool {
    matches!(method.body, class::Body::Bytecode | class::Body::Native)
}

/// Whether reading `ty` at `offset` is aligned, stays within the object, and takes a reference only from where there is one.
fn has_part(object: Obj, offset: u32, ty: BasicType) -> bool {
    let class = object.class();
    let size = abi::size_of_type(ty);
    let is_inside = offset.is_multiple_of(size) && (offset + size) as usize <= object.size();
    match class.element() {
        Some(_) if offset < abi::ARRAY_BASE => (offset, ty) == (abi::ARRAY_LENGTH_OFFSET, BasicType::Int),
        Some(element) => {
            is_inside && class.flat_element().is_none() && (ty == BasicType::Ref) != element.is_primitive()
        }
        None => is_inside && (ty == BasicType::Ref) == class.reference_offsets.contains(&offset),
    }
}

impl Host for Compilation<'_> {
    fn entries(&self) -> Entries {
        let super::Stubs { helper, deoptimize, lock, unlock, .. } = *stubs();
        Entries { helper: helper as u32, deoptimize: deoptimize as u32, lock: lock as u32, unlock: unlock as u32 }
    }

    fn leaf_function(&self, function: LeafFunction) -> usize {
        helpers::leaf_function(function)
    }

    fn method(&self, id: MethodId) -> Rc<MethodInfo> {
        let describe = || {
            self.require(Method::from_id(id).holder());
            Rc::new(describe::method(Method::from_id(id)))
        };
        self.methods.borrow_mut().entry(id).or_insert_with(describe).clone()
    }

    fn body(&self, id: MethodId) -> Option<Body<'_>> {
        let method = Method::from_id(id);
        let code = method.code.get()?;
        Some(Body { decoded: &code.decoded, liveness: code.liveness(), bytecodes: describe::bytecode_length(method) })
    }

    fn line(&self, site: Site) -> Option<u32> {
        log::position(site).line
    }

    fn compiled_size(&self, method: MethodId) -> Option<u32> {
        Some(Method::from_id(method).tier2.existing()?.entered.get()?.size)
    }

    fn version(&self, method: MethodId, convention: &Convention) -> MethodId {
        if convention.is_plain() {
            return method;
        }
        Method::from_id(method).version(convention, None).expect("there is room for metadata").record
    }

    fn outlasts(&self, class: ClassId, method: Option<MethodId>) -> bool {
        Class::from_id(class).outlasts(method.map(|method| Method::from_id(method).holder()))
    }

    fn convention_number(&self, convention: &Convention) -> u32 {
        // Stale code is never installed, and its convention may name a class that is about to be freed.
        if self.is_stale.get() { u32::MAX } else { super::version::number_of(convention) }
    }

    fn class(&self, class: ClassId) -> Rc<ClassInfo> {
        self.descriptions.class(self.require(Class::from_id(class)).id)
    }

    fn known_class(&self, class: KnownClass) -> ClassId {
        let name = match class {
            KnownClass::PrimitiveArray(element) => return Class::primitive_array(element).id,
            KnownClass::Object => "java/lang/Object",
            KnownClass::Class => "java/lang/Class",
            KnownClass::Thread => "java/lang/Thread",
        };
        Loader::boot().find(name).expect("the boot loads it").id
    }

    fn library_class(&self, name: &str) -> Option<ClassId> {
        Loader::boot().find(name).map(|class| class.id)
    }

    fn library_field(&self, class: &str, name: &str) -> Option<Field> {
        Some(self.descriptions.field(Loader::boot().find(class)?.declared_field(name)?))
    }

    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        class::record::find_supertype(class, of).is_some()
    }

    fn is_initialized(&self, class: ClassId) -> bool {
        Class::from_id(class).is_initialized()
    }

    fn can_allocate_bare(&self, class: ClassId) -> bool {
        let is_ordinary =
            |class: &Class| class.value.is_none() && class.fields.iter().all(|field| !field.is_null_restricted);
        let (id, class) = (class, Class::from_id(class));
        class.is_instantiable() && class.ancestry().all(is_ordinary) && id != self.known_class(KnownClass::Class)
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        self.intern_root(Root::at(class::record::of(class).mirror)).expect("every class has a mirror")
    }

    fn select(&self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        let (class, method) = (Class::from_id(receiver), Method::from_id(method));
        let has_tables = (class.is_instantiable() || class.element().is_some()) && class.is_subtype_of(method.holder());
        has_tables.then(|| method.select(receiver))?.filter(can_run).map(|target| target.id)
    }

    fn class_at(&self, site: Site) -> Option<ClassId> {
        op_at(site).0.resolved_class()
    }

    fn field_at(&self, site: Site) -> Option<Field> {
        use Instruction::{GetField, GetStatic, PutField, PutStatic};
        let (
            op,
            &(GetField { field, .. } | PutField { field, .. } | GetStatic { field, .. } | PutStatic { field, .. }),
        ) = op_at(site)
        else {
            return None;
        };
        // An entry that has been resolved is only looked up again.
        let holder = Method::from_id(site.method).holder();
        op.is_resolved()
            .then(|| holder.resolve_field(self.thread, field).ok())?
            .filter(|field| !field.is_strict_static() || field.holder().is_initialized())
            .map(|field| self.descriptions.field(field))
    }

    fn constant_at(&self, site: Site) -> Option<Constant> {
        Some(match op_at(site).0.resolved_constant()? {
            Loadable::Number(bits) => Constant::Bits(bits),
            Loadable::Reference(root) => self.intern_root(root).map_or(Constant::Bits(0), Constant::Object),
        })
    }

    fn call_at(&self, site: Site) -> Option<CallSite> {
        let site = op_at(site).0.call_site()?;
        let callee = match site.method.body {
            class::Body::Linker(Linker::InvokeBasic) => Callee::InvokeBasic,
            class::Body::Linker(linker) => Callee::LinkTo {
                has_receiver: linker != Linker::Static,
                dispatches: matches!(linker, Linker::Virtual | Linker::Interface),
            },
            _ => Callee::Method(site.method.id, describe::dispatch(site.dispatch)),
        };
        Some(CallSite { callee, appendix: site.appendix.and_then(|root| self.intern_root(root)) })
    }

    fn caught_class(&self, method: MethodId, class: PoolIndex) -> Option<ClassId> {
        Method::from_id(method).holder().resolved_class(class).map(|class| class.id)
    }

    fn is_concurrent(&self) -> bool {
        crate::thread::lifecycle::is_concurrent()
    }

    fn profile(&self, site: Site) -> Profile {
        let mut profile = profile_at(site);
        profile.classes.retain(|seen| self.rely_on(Class::from_id(seen.0)));
        profile
    }

    fn branch_counts(&self, site: Site) -> SmallVec<u32, 2> {
        match op_at(site) {
            (op, Instruction::Switch { .. }) => op.switch_counts().into(),
            (op, _) => <[u32; 2]>::from(op.branch_counts()).into(),
        }
    }

    fn parameter_null_seen(&self, method: MethodId, parameter: usize) -> bool {
        let method = Method::from_id(method);
        // Under this strategy a method stands by its first bets, also for callers that are compiled later.
        let kept = method.tier2.existing().filter(|_| vm().options.null_strategy == NullStrategy::Interpret);
        let is_refused = |code: &Code| code.version.convention.parameters[parameter].refuses_null();
        method.null_arguments.load(Relaxed) >> parameter.min(31) & 1 != 0
            && !kept.and_then(|it| it.entered.get()).is_some_and(is_refused)
    }

    fn failures(&self, site: Site, reason: DeoptReason) -> u32 {
        Method::from_id(site.method).tier2.existing().map_or(0, |tiering| tiering.failures(site.pc, reason))
    }

    fn forces_deoptimization(&self, site: Site) -> bool {
        super::commands::starts_chosen_line(site) && self.failures(site, DeoptReason::Forced) == 0
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.require(self.with_object(object, Obj::class)).id
    }

    fn read(&self, object: Option<ObjectId>, offset: u32, ty: BasicType) -> Option<Constant> {
        let constant = |address: Address| {
            let bits = address.load_bits(ty);
            let object = Obj::from_bits(bits).filter(|_| ty == BasicType::Ref);
            object.map_or(Constant::Bits(bits), |object| Constant::Object(self.intern(object, None)))
        };
        match object {
            Some(id) => {
                self.with_object(id, |object| has_part(object, offset, ty).then(|| constant(object.at(offset))))
            }
            None => Some(self.in_heap(|| constant(Address(offset as usize)))),
        }
    }

    fn class_of_mirror(&self, mirror: ObjectId) -> Option<ClassId> {
        self.mirrored(mirror).filter(|class| !class.is_primitive()).map(|class| class.id)
    }

    fn array_of_mirror(&self, mirror: ObjectId) -> Option<ClassId> {
        Some(self.mirrored(mirror)?.existing_array_class()?.id)
    }

    fn path_to_handle_target(&self) -> [u32; 3] {
        dynamic::path_to_handle_target()
    }

    fn handle_target(&self, handle: ObjectId) -> Option<MethodId> {
        self.inspect(handle, "java/lang/invoke/MethodHandle", dynamic::handle_target)
            .filter(can_run)
            .map(|method| method.id)
    }

    fn member_target(&self, member: ObjectId) -> Option<(MethodId, Dispatch)> {
        let method = self.inspect(member, "java/lang/invoke/MemberName", dynamic::member_target)?;
        (!matches!(method.body, class::Body::Linker(_))).then(|| (method.id, describe::dispatch(method.dispatch)))
    }

    fn field_by_offset(&self, class: ClassId, offset: u32) -> Option<Field> {
        let mut fields = Class::from_id(class).ancestry().flat_map(|class| &class.fields);
        fields.find(|field| !field.is_static() && field.offset == offset).map(|field| self.descriptions.field(field))
    }

    fn assume_only_target(&self, bound: ClassId, method: MethodId) -> Option<MethodId> {
        let (bound, method) = (Class::from_id(bound), Method::from_id(method));
        let target = assumptions::only_target(bound, method).filter(|target| self.rely_on(target.holder()))?;
        self.assume(Assumption::OnlyTarget { bound: self.require(bound), method, target });
        Some(target.id)
    }

    fn assume_target(&self, site: ObjectId) -> Option<ObjectId> {
        self.inspect(site, "java/lang/invoke/CallSite", |site| {
            let assumption = assumptions::watch_call_site(self.thread, site)?;
            let target = site.at(crate::offset!("java/lang/invoke/CallSite", "target")).load_ref()?;
            self.assume(assumption);
            Some(self.intern(target, None))
        })
    }

    fn assume_no_values(&self) -> bool {
        !values::any_loaded() && {
            self.assume(Assumption::NoValues);
            true
        }
    }

    fn assume_owner(&self, class: ClassId) -> Ownership {
        match class::record::of(class).owner.load(SeqCst) {
            abi::UNOWNED => Ownership::Unclaimed,
            abi::SHARED => Ownership::Shared,
            owner => {
                self.assume(Assumption::Owner { class: self.require(Class::from_id(class)), owner });
                Ownership::Thread(owner)
            }
        }
    }
}
