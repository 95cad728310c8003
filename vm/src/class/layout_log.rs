//! Logs the layouts of value classes and of the classes that hold them, with the reason for each field's form.

use std::collections::BTreeMap;

use classfile::descriptor;
use jit::abi::{Atomicity, size_of_type};
use parking_lot::Mutex;
use report::{Event, FieldLayout, Layout};

use super::layout::{self, LARGEST_FLAT_PAYLOAD};
use super::{Class, Field};
use crate::vm;

/// The classes with a field whose type was not loaded when they were laid out, by that type's name.
static EARLY_HOLDERS: Mutex<BTreeMap<String, Vec<&Class>>> = Mutex::new(BTreeMap::new());

pub(super) fn class_defined(class: &'static Class) {
    if class.is_trusted && class.value.is_none() {
        return;
    }
    let names = class.fields.iter().filter(|it| !it.is_static()).filter_map(|it| descriptor::class_name(it.descriptor));
    let mut holders = EARLY_HOLDERS.lock();
    let mut waiting = holders.remove(class.name).filter(|_| class.value.is_some()).unwrap_or_default();
    for name in names.filter(|name| !name.starts_with("java/") && class.loader.find(name).is_none()) {
        holders.entry(name.into()).or_default().push(class);
    }
    drop(holders);
    waiting.dedup();
    for holder in std::iter::once(class).chain(waiting) {
        let layout = describe(holder, class);
        if layout.is_value || layout.fields.iter().any(|field| field.reason.is_some()) {
            vm().events.emit(Event::Layout(layout));
        }
    }
}

pub(super) fn forget_unloaded() {
    EARLY_HOLDERS.lock().retain(|_, holders| {
        holders.retain(|holder| !holder.is_unloaded());
        !holders.is_empty()
    });
}

/// Its loader does not yet know of the `newest` class.
fn describe(class: &'static Class, newest: &'static Class) -> Layout {
    let fields = class.ancestry().flat_map(|it| &it.fields).filter(|field| !field.is_static());
    let mut fields: Vec<_> = fields.map(|field| describe_field(field, newest)).collect();
    fields.sort_by_key(|field| field.offset);
    let array_stride = layout::flat_element(class, true).map(|(_, stride)| stride);
    Layout {
        class: class.to_string(),
        is_value: class.value.is_some(),
        size: class.record().size,
        fields,
        array_stride,
    }
}

fn describe_field(field: &Field, newest: &'static Class) -> FieldLayout {
    let named = |name| if name == newest.name { Some(newest) } else { field.holder().loader.find(name) };
    let class =
        field.flat.map(|slot| Class::from_id(slot.class)).or_else(|| named(descriptor::class_name(field.descriptor)?));
    let value = class.and_then(|class| class.value.as_ref());
    let reason = value.map(|value| match field.flat.map(|slot| slot.atomicity) {
        Some(Atomicity::Plain) => "plain moves, since it cannot tear".into(),
        Some(Atomicity::Word(bytes)) => format!("one atomic move of {bytes} bytes"),
        Some(Atomicity::Owned) => "plain moves while one thread uses the class, then a sequence lock".into(),
        None if vm().options.keep_values_boxed => "-XX:-FlattenValues is set".into(),
        None if field.is_volatile() => "it is volatile".into(),
        None if value.size > LARGEST_FLAT_PAYLOAD => {
            format!("its {} bytes are more than {LARGEST_FLAT_PAYLOAD}", value.size)
        }
        None => "its class contains the holder, or could not be loaded before it".into(),
    });
    FieldLayout {
        name: field.name.into(),
        ty: descriptor::external_name(field.descriptor),
        offset: field.offset,
        size: field.flat.and(value).map_or(size_of_type(field.ty), |value| value.size),
        flat: field.flat.is_some(),
        null_marker: field.flat.and_then(|slot| slot.marker),
        reason,
    }
}
