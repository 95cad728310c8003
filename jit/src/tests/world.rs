//! A host with a few fixed classes, and the methods that a test gives it.
//!
//! `Point` is a value class with the ints `x` and `y`. `Cell` has the int `count`, the volatile int `flag` and the
//! reference `next`. `Point[]` is flat. A method with no body stands for anything that is not inlined.

use std::rc::Rc;

use classfile::{BasicType, Bci, Decoded, Liveness, PoolIndex};
use report::DeoptReason;
use smallvec::SmallVec;

use super::assembly::{self, Line};
use crate::abi::{self, Atomicity, ClassFlags, ClassId, FlatSlot, Leaf, MethodId};
use crate::convention::Convention;
use crate::host::*;
use crate::metadata::Compiled;
use crate::{Log, Options, Request, build, ir};

const CLASSES: [&str; 6] = ["Object", "Point", "Cell", "int[]", "Point[]", "Object[]"];
const METHODS_START: u32 = abi::METADATA.start as u32 + 0x1000;

fn class_named(name: &str) -> Option<ClassId> {
    CLASSES.iter().position(|&known| known == name).map(|index| ClassId(abi::METADATA.start as u32 + index as u32))
}

fn declared(name: &str) -> Declared {
    let ty = match name {
        "int" => BasicType::Int,
        "long" => BasicType::Long,
        "double" => BasicType::Double,
        _ => BasicType::Ref,
    };
    Declared { ty, class: class_named(name).filter(|_| name != "Object") }
}

struct Method {
    info: Rc<MethodInfo>,
    lines: Vec<Line>,
    code: Option<(Decoded, Liveness)>,
}

pub struct World {
    methods: Vec<Method>,
    options: Options,
    failure: Option<(DeoptReason, u32)>,
    null_seen: bool,
    class_seen: Option<ClassId>,
    ownership: Ownership,
}

impl World {
    /// A world in which this method is the one to compile. A signature is `name type... -> type`.
    pub fn of(signature: &'static str, body: &'static str) -> Self {
        let ownership = Ownership::Thread(7);
        let world = Self {
            methods: Vec::new(),
            options: Options::default(),
            failure: None,
            null_seen: false,
            class_seen: None,
            ownership,
        };
        world
            .with(signature, body)
            .with("opaque Object", "")
            .with("Point.<init> Point int int", "r0 . x = i1 \n r0 . y = i2 \n return")
    }

    pub fn with(mut self, signature: &'static str, body: &'static str) -> Self {
        let (head, result) =
            signature.split_once(" -> ").map_or((signature, None), |(head, result)| (head, Some(result)));
        let mut words = head.split(' ');
        let name = words.next().unwrap();
        let info = MethodInfo {
            id: MethodId(METHODS_START + self.methods.len() as u32),
            holder: declared("Point").class.unwrap(),
            name,
            descriptor: "",
            routine: None,
            parameters: words.map(declared).collect(),
            result: result.map(declared),
            flags: if name.ends_with("<init>") { MethodFlags::CONSTRUCTOR } else { MethodFlags::STATIC },
        };
        let lines = assembly::parse(body);
        let code = (!lines.is_empty()).then(|| {
            let instructions = lines.iter().map(|line| line.instruction.clone()).collect();
            let bcis = (0..lines.len() as u16).map(Bci).collect();
            let decoded = Decoded { instructions, bcis, handlers: Box::default(), register_count: 16 };
            let liveness = Liveness::of(&decoded);
            (decoded, liveness)
        });
        self.methods.push(Method { info: Rc::new(info), lines, code });
        self
    }

    pub fn without(mut self, pass: &str) -> Self {
        self.options.disabled_passes.push(pass.into());
        self
    }

    /// Every site has lost this bet so many times.
    pub fn having_failed(self, reason: DeoptReason, times: u32) -> Self {
        Self { failure: Some((reason, times)), ..self }
    }

    /// Every array access and type test has met only this class.
    pub fn having_seen(self, class: &str) -> Self {
        Self { class_seen: class_named(class), ..self }
    }

    pub fn explaining(mut self) -> Self {
        self.options.explains = true;
        self
    }

    pub fn actions_of(self, pass: &str) -> Vec<report::Action> {
        let optimizations = self.explaining().compiled().optimizations.into_iter();
        optimizations.filter(|done| done.pass == pass).map(|done| done.action).collect()
    }

    pub fn having_seen_null(self) -> Self {
        Self { null_seen: true, ..self }
    }

    pub fn with_shared_values(self) -> Self {
        Self { ownership: Ownership::Shared, ..self }
    }

    fn request(&self) -> Request {
        let method = self.methods[0].info.id;
        Request { method, convention: Convention::scalarized(self, method, false), osr: None }
    }

    pub fn compiled(&self) -> Compiled {
        crate::compile(self, &self.options, &self.request()).unwrap()
    }

    fn optimized(&self, in_full: bool) -> String {
        self.compiled();
        let mut graph = build::build(self, &self.options, &self.request()).unwrap().graph;
        crate::optimize(&mut graph, &mut Log::new(self, &self.options));
        ir::print(&graph, self, in_full)
    }

    pub fn ir(&self) -> String {
        self.optimized(false)
    }

    pub fn ir_with_states(&self) -> String {
        self.optimized(true)
    }

    fn entry(&self, method: MethodId) -> &Method {
        &self.methods[(method.0 - METHODS_START) as usize]
    }

    fn at(&self, site: Site) -> &Line {
        &self.entry(site.method).lines[site.pc.0 as usize]
    }
}

impl Host for World {
    fn entries(&self) -> Entries {
        Entries::default()
    }

    fn leaf_function(&self, _: LeafFunction) -> usize {
        0
    }

    fn method(&self, method: MethodId) -> Rc<MethodInfo> {
        self.entry(method).info.clone()
    }

    fn body(&self, method: MethodId) -> Option<Body<'_>> {
        let (decoded, liveness) = self.entry(method).code.as_ref()?;
        Some(Body { decoded, liveness, bytecodes: 3 * decoded.instructions.len() as u32 })
    }

    fn line(&self, site: Site) -> Option<u32> {
        Some(site.pc.0)
    }

    fn compiled_size(&self, _: MethodId) -> Option<u32> {
        None
    }

    fn version(&self, method: MethodId, _: &Convention) -> MethodId {
        method
    }

    fn convention_number(&self, _: &Convention) -> u32 {
        1
    }

    fn class(&self, class: ClassId) -> Rc<ClassInfo> {
        let name = CLASSES[class.0 as usize - abi::METADATA.start];
        let element = name.strip_suffix("[]").map(declared);
        let slot = |class| FlatSlot { class, payload: 0, marker: Some(8), atomicity: Atomicity::Owned };
        let (flags, size) = match name {
            "Point" => (ClassFlags::VALUE, 16),
            "Object[]" => (ClassFlags::ARRAY | ClassFlags::OBJECT_ARRAY, 4),
            "int[]" => (ClassFlags::ARRAY, 4),
            "Point[]" => (ClassFlags::ARRAY | ClassFlags::OBJECT_ARRAY | ClassFlags::FLAT_ARRAY, 12),
            _ => (ClassFlags::empty(), 24),
        };
        Rc::new(ClassInfo {
            name: name.into(),
            flags,
            is_interface: false,
            is_final: !name.starts_with("Object"),
            admits_values: matches!(name, "Object" | "Point"),
            display_depth: None,
            markers: Vec::new(),
            size,
            element,
            flat_element: element.and_then(|element| element.class).map(slot),
            leaves: (name == "Point").then(|| [0, 4].map(|offset| Leaf { offset, ty: BasicType::Int }).into()),
        })
    }

    fn known_class(&self, class: KnownClass) -> ClassId {
        class_named(if matches!(class, KnownClass::PrimitiveArray(_)) { "int[]" } else { "Object" }).unwrap()
    }

    fn library_class(&self, _: &str) -> Option<ClassId> {
        None
    }

    fn library_field(&self, _: &str, _: &str) -> Option<Field> {
        None
    }

    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        class == of || Some(of) == class_named("Object")
    }

    fn is_initialized(&self, _: ClassId) -> bool {
        true
    }

    fn can_allocate_bare(&self, _: ClassId) -> bool {
        true
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        ObjectId(class.0)
    }

    fn select(&self, _: ClassId, method: MethodId) -> Option<MethodId> {
        Some(method)
    }

    fn class_at(&self, site: Site) -> Option<ClassId> {
        class_named(self.at(site).name)
    }

    fn field_at(&self, site: Site) -> Option<Field> {
        let (holder, ty, offset, mutability) = match self.at(site).name {
            "x" => ("Point", "int", 8, Mutability::Final),
            "y" => ("Point", "int", 12, Mutability::Final),
            "count" => ("Cell", "int", 8, Mutability::Mutable),
            "flag" => ("Cell", "int", 12, Mutability::Volatile),
            "next" => ("Cell", "Object", 16, Mutability::Mutable),
            _ => return None,
        };
        Some(Field {
            holder: class_named(holder)?,
            declared: declared(ty),
            offset,
            mutability,
            null_restricted: false,
            flat: None,
        })
    }

    fn constant_at(&self, _: Site) -> Option<Constant> {
        None
    }

    fn call_at(&self, site: Site) -> Option<CallSite> {
        let method = self.methods.iter().find(|method| method.info.name == self.at(site).name)?;
        Some(CallSite { callee: Callee::Method(method.info.id, Dispatch::Direct), appendix: None })
    }

    fn caught_class(&self, _: MethodId, _: PoolIndex) -> Option<ClassId> {
        None
    }

    fn is_concurrent(&self) -> bool {
        false
    }

    fn profile(&self, _: Site) -> Profile {
        Profile {
            null_seen: self.null_seen,
            classes: self.class_seen.map(|class| (class, 100)).into_iter().collect(),
            ..Profile::default()
        }
    }

    fn branch_counts(&self, site: Site) -> SmallVec<u32, 2> {
        self.at(site).counts.into()
    }

    fn parameter_null_seen(&self, _: MethodId, _: usize) -> bool {
        self.null_seen
    }

    fn failures(&self, _: Site, reason: DeoptReason) -> u32 {
        self.failure.filter(|failure| failure.0 == reason).map_or(0, |failure| failure.1)
    }

    fn class_of(&self, _: ObjectId) -> ClassId {
        self.known_class(KnownClass::Object)
    }

    fn read(&self, _: Option<ObjectId>, _: u32, _: BasicType) -> Option<Constant> {
        None
    }

    fn class_of_mirror(&self, mirror: ObjectId) -> Option<ClassId> {
        Some(ClassId(mirror.0))
    }

    fn array_of_mirror(&self, _: ObjectId) -> Option<ClassId> {
        None
    }

    fn path_to_handle_target(&self) -> [u32; 3] {
        [8, 8, 8]
    }

    fn handle_target(&self, _: ObjectId) -> Option<MethodId> {
        None
    }

    fn member_target(&self, _: ObjectId) -> Option<(MethodId, Dispatch)> {
        None
    }

    fn field_by_offset(&self, _: ClassId, _: u32) -> Option<Field> {
        None
    }

    fn assume_only_target(&self, _: ClassId, _: MethodId) -> Option<MethodId> {
        None
    }

    fn assume_target(&self, _: ObjectId) -> Option<ObjectId> {
        None
    }

    fn assume_no_values(&self) -> bool {
        false
    }

    fn outlasts(&self, _: ClassId, _: Option<MethodId>) -> bool {
        true
    }

    fn assume_owner(&self, _: ClassId) -> Ownership {
        self.ownership
    }
}
