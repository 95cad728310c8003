//! `Field`, `Method` and `Constructor` objects.
//!
//! A reflected member's `slot` is its index among its class's fields or methods.

use classfile::{AccessFlags, BasicType, Member, descriptor};

use super::bind::{Env, Raw, bind};
use super::class::{attribute_bytes, is_record};
use super::{ILLEGAL_ARGUMENT, array, constant_pool};
use crate::class::{Class, Field, Method};
use crate::heap::{Handle, Obj};
use crate::{Result, Value, arrays, boot_class, offset, strings};

pub const ANNOTATIONS: &str = "RuntimeVisibleAnnotations";
pub const TYPE_ANNOTATIONS: &str = "RuntimeVisibleTypeAnnotations";

pub fn find(class: &str, name: &str) -> Option<Raw> {
    type This = &'static Class;
    match (class, name) {
        ("java/lang/Class", "getDeclaredFields0") => bind(declared_fields),
        ("java/lang/Class", "getDeclaredMethods0") => bind(|thread: Env, this: This, public_only: bool| {
            declared_methods(thread, this, public_only, "java/lang/reflect/Method", |name| !name.starts_with('<'))
        }),
        ("java/lang/Class", "getDeclaredConstructors0") => bind(|thread: Env, this: This, public_only: bool| {
            declared_methods(thread, this, public_only, "java/lang/reflect/Constructor", |name| name == "<init>")
        }),
        ("java/lang/Class", "getRecordComponents0") => bind(record_components),
        ("java/lang/reflect/Executable", "getParameters0") => bind(parameters),
        ("java/lang/reflect/Executable", "getTypeAnnotationBytes0") => bind(|thread: Env, this: Obj| {
            let method = method_of(this);
            member_attribute(thread, method.holder(), method.member, TYPE_ANNOTATIONS)
        }),
        ("java/lang/reflect/Field", "getTypeAnnotationBytes0") => bind(|thread: Env, this: Obj| {
            let field = field_of(this);
            member_attribute(thread, field.holder(), field.member, TYPE_ANNOTATIONS)
        }),
        ("jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor", "invoke0") => bind(invoke),
        ("jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor", "newInstance0") => bind(construct),
        _ => None,
    }
}

/// The field behind a `java.lang.reflect.Field`.
pub fn field_of(object: Obj) -> &'static Field {
    let class = object.at(offset!("java/lang/reflect/Field", "clazz")).load_ref().expect("a field has a class");
    &Class::from_mirror(class).fields[object.at(offset!("java/lang/reflect/Field", "slot")).load::<u32>() as usize]
}

/// The method behind a `java.lang.reflect.Executable`.
pub fn method_of(object: Obj) -> &'static Method {
    let (class, slot) = match object.class().name {
        "java/lang/reflect/Method" => {
            (offset!("java/lang/reflect/Method", "clazz"), offset!("java/lang/reflect/Method", "slot"))
        }
        _ => (offset!("java/lang/reflect/Constructor", "clazz"), offset!("java/lang/reflect/Constructor", "slot")),
    };
    let class = Class::from_mirror(object.at(class).load_ref().expect("a method has a class"));
    &class.methods[object.at(slot).load::<u32>() as usize]
}

/// Whether even a caller with full access is refused the right to write the field.
pub fn is_trusted_final(field: &Field) -> bool {
    let holder = field.holder();
    field.flags.contains(AccessFlags::FINAL)
        && (field.is_static()
            || holder.is_hidden
            || holder.is_value
            || is_record(holder)
            || field.flags.contains(AccessFlags::STRICT_INIT))
}

pub fn field_modifiers(field: &Field) -> i32 {
    let mut flags = field.flags & AccessFlags::OF_FIELD;
    flags.set(AccessFlags::STRICT_INIT, crate::vm().options.enable_preview && field.is_strict_init());
    flags.bits().into()
}

pub fn method_modifiers(method: &Method) -> i32 {
    (method.flags & AccessFlags::OF_METHOD).bits().into()
}

fn member_attribute(thread: Env, class: &Class, member: Option<&Member>, name: &str) -> Result<Option<Handle>> {
    member.map_or(Ok(None), |member| attribute_bytes(thread, class.pool(), &member.attributes, name))
}

fn generic_signature(thread: Env, class: &Class, member: Option<&Member>) -> Result<Option<Handle>> {
    thread.nullable_string(member.and_then(|member| class.pool().signature(&member.attributes)))
}

/// Calls the constructor that has as many parameters as there are arguments.
pub fn construct_reflected(thread: Env, class: &'static Class, arguments: &[Value]) -> Result<Handle> {
    let fits = |method: &&Method| method.is_constructor() && method.parameters().len() == arguments.len() + 1;
    thread.construct_with(class.methods.iter().find(fits).expect("JDK 25 has the constructor"), arguments)
}

pub fn reflect_field(thread: Env, field: &'static Field) -> Result<Handle> {
    let holder = field.holder();
    let arguments = [
        holder.into(),
        strings::intern_str(thread, field.name)?.into(),
        holder.loader.load_type(thread, field.descriptor)?.into(),
        field_modifiers(field).into(),
        is_trusted_final(field).into(),
        Value::Int(holder.fields.element_offset(field).expect("a class has its fields") as i32),
        generic_signature(thread, holder, field.member)?.into(),
        member_attribute(thread, holder, field.member, ANNOTATIONS)?.into(),
    ];
    construct_reflected(thread, boot_class!(thread, "java/lang/reflect/Field")?, &arguments)
}

fn parameter_types(thread: Env, method: &Method) -> Result<Vec<&'static Class>> {
    descriptor::parameters(method.descriptor).map(|ty| method.holder().loader.load_type(thread, ty)).collect()
}

pub fn reflect_method(thread: Env, method: &'static Method) -> Result<Handle> {
    let holder = method.holder();
    let attribute = |name| member_attribute(thread, holder, method.member, name).map(Value::from);
    let exceptions = method.member.into_iter().flat_map(|member| holder.pool().exceptions(member));
    let exceptions = exceptions.map(|index| holder.loader.load(thread, holder.pool().class_name(index)));
    let parameters = thread.new_class_array(parameter_types(thread, method)?)?.into();
    let common = [
        thread.new_class_array(exceptions.collect::<Result<Vec<_>>>()?)?.into(),
        method_modifiers(method).into(),
        Value::Int(holder.methods.element_offset(method).expect("a class has its methods") as i32),
        generic_signature(thread, holder, method.member)?.into(),
        attribute(ANNOTATIONS)?,
        attribute("RuntimeVisibleParameterAnnotations")?,
    ];
    if method.is_constructor() {
        let arguments = [&[holder.into(), parameters], &common[..]].concat();
        return construct_reflected(thread, boot_class!(thread, "java/lang/reflect/Constructor")?, &arguments);
    }
    let name = strings::intern_str(thread, method.name)?.into();
    let result = holder.loader.load_type(thread, descriptor::result(method.descriptor))?.into();
    let arguments = [&[holder.into(), name, parameters, result], &common[..], &[attribute("AnnotationDefault")?]];
    construct_reflected(thread, boot_class!(thread, "java/lang/reflect/Method")?, &arguments.concat())
}

fn is_listed(member: Option<&Member>, public_only: bool) -> bool {
    member.is_some_and(|member| !public_only || member.flags.contains(AccessFlags::PUBLIC))
}

fn declared_fields(thread: Env, class: &'static Class, public_only: bool) -> Result<Handle> {
    class.link(thread)?;
    let fields = class.fields.iter().filter(|field| is_listed(field.member, public_only));
    thread.collect_array("java/lang/reflect/Field", fields, |field| reflect_field(thread, field))
}

fn declared_methods(
    thread: Env,
    class: &'static Class,
    public_only: bool,
    element: &str,
    is_wanted: fn(&str) -> bool,
) -> Result<Handle> {
    class.link(thread)?;
    let methods = class.methods.iter().filter(|method| is_wanted(method.name) && is_listed(method.member, public_only));
    thread.collect_array(element, methods, |method| reflect_method(thread, method))
}

fn record_components(thread: Env, class: &'static Class) -> Result<Option<Handle>> {
    const COMPONENT: &str = "java/lang/reflect/RecordComponent";
    let Some(components) = class.file().and_then(|file| file.record_components()) else { return Ok(None) };
    class.link(thread)?;
    let reflect = |member: &Member| {
        let (name, ty) = (class.pool().utf8(member.name), class.pool().utf8(member.descriptor));
        let accessor = class.find_method(name, &format!("(){ty}"));
        let component = thread.handle(thread.instantiate(thread.boot_class(COMPONENT)?)?);
        for (field, value) in [
            ("clazz", Some(class.mirror())),
            ("name", Some(strings::intern_str(thread, name)?)),
            ("type", Some(class.loader.load_type(thread, ty)?.mirror())),
            ("accessor", accessor.map(|method| reflect_method(thread, method)).transpose()?),
            ("signature", generic_signature(thread, class, Some(member))?),
            ("annotations", member_attribute(thread, class, Some(member), ANNOTATIONS)?),
            ("typeAnnotations", member_attribute(thread, class, Some(member), TYPE_ANNOTATIONS)?),
        ] {
            component.set_ref(crate::class::loader::boot_field_offset(COMPONENT, field), value);
        }
        Ok(component)
    };
    thread.collect_array(COMPONENT, &components, reflect).map(Some)
}

fn parameters(thread: Env, executable: Handle) -> Result<Option<Handle>> {
    const PARAMETER: &str = "java/lang/reflect/Parameter";
    let method = method_of(executable.obj());
    let file = method.holder().pool();
    let reflect = |(index, parameter): (i32, classfile::MethodParameter)| {
        let name =
            parameter.name.map(|index| constant_pool::text(thread, method.holder(), index.0.into())).transpose()?;
        let arguments = [name.into(), Value::Int(parameter.flags.bits().into()), executable.into(), index.into()];
        construct_reflected(thread, thread.boot_class(PARAMETER)?, &arguments)
    };
    let declared = method.member.and_then(|member| file.method_parameters(member));
    declared.map(|declared| thread.collect_array(PARAMETER, (0..).zip(declared), reflect)).transpose()
}

/// Runs `method` on boxed arguments, and wraps what it throws.
fn call_reflectively(
    thread: Env,
    method: &'static Method,
    receiver: Option<Handle>,
    boxed: Option<Handle>,
) -> Result<Value> {
    let (types, count) = (parameter_types(thread, method)?, boxed.map_or(0, |array| array.obj().length()));
    if count != types.len() {
        let message = format!("wrong number of arguments: {count} expected: {}", types.len());
        return Err(thread.throw(ILLEGAL_ARGUMENT, message));
    }
    let mut arguments = Vec::from_iter(receiver.map(Value::from));
    for (index, (ty, array)) in types.into_iter().zip(boxed.into_iter().cycle()).enumerate() {
        let argument = thread.nullable(arrays::load(thread, array.obj(), index)?);
        arguments.push(match ty.basic_type().filter(|&ty| ty != BasicType::Ref) {
            Some(ty) => array::unbox_as(thread, argument.map(Handle::obj), ty)?,
            None if argument.is_none_or(|it| it.obj().is_instance_of(ty.id)) => argument.into(),
            None => return Err(array::throw_mismatch(thread)),
        });
    }
    thread.call(method, &arguments).map_err(|_| {
        let cause = [thread.take_exception().into()];
        let wrapper =
            thread.construct("java/lang/reflect/InvocationTargetException", "(Ljava/lang/Throwable;)V", &cause);
        wrapper.map_or_else(|thrown| thrown, |wrapper| thread.throw_object(wrapper.obj()))
    })
}

fn invoke(thread: Env, method: Obj, receiver: Option<Handle>, arguments: Option<Handle>) -> Result<Option<Handle>> {
    let mut method = method_of(method);
    let (holder, receiver) = (method.holder(), receiver.filter(|_| !method.is_static()));
    holder.initialize(thread)?;
    if let Some(class) = receiver.map(Handle::class).filter(|class| !class.is_subtype_of(holder)) {
        return Err(thread.throw(ILLEGAL_ARGUMENT, format!("object of type {class} is not an instance of {holder}")));
    }
    if !method.is_static() {
        method = thread.select(method, receiver.map(Handle::obj))?;
    }
    call_reflectively(thread, method, receiver, arguments)?.boxed(thread, method.result().unwrap_or(BasicType::Ref))
}

fn construct(thread: Env, constructor: Obj, arguments: Option<Handle>) -> Result<Handle> {
    let constructor = method_of(constructor);
    let object = thread.handle(allocate(thread, constructor.holder())?);
    call_reflectively(thread, constructor, Some(object), arguments).map(|_| object)
}

/// An instance that no constructor has run on, with reflection's errors.
pub fn allocate(thread: Env, class: &'static Class) -> Result<Obj> {
    match class.name {
        "java/lang/Class" => Err(thread.throw("java/lang/IllegalAccessException", class.to_string())),
        _ if class.is_instantiable() => crate::values::fill_null_restricted(thread, thread.instantiate(class)?),
        _ => Err(thread.throw("java/lang/InstantiationException", class.to_string())),
    }
}
