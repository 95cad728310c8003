//! `--check-values`: which classes of a program could be value classes, and what would notice.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use classfile::{AccessFlags, ClassFile, Reliance, Trust};

use crate::jars;

type Classes = BTreeMap<String, ClassFile>;

/// The report on the classes of a class path.
pub fn report(class_path: &str) -> Result<String> {
    let (classes, mut unreadable) = read_classes(class_path)?;
    let (mut candidates, mut refused) = (BTreeMap::new(), Vec::new());
    for (name, class) in &classes {
        match eligibility(class, &classes) {
            _ if class.flags.intersects(AccessFlags::INTERFACE | AccessFlags::SYNTHETIC) => {}
            Ok(()) => _ = candidates.insert(name.as_str(), own_reliances(class)),
            Err(cause) => refused.push(format!("{}: {cause}", external(name))),
        }
    }
    for class in classes.values() {
        if let Err(error) = add_uses(class, &classes, &mut candidates) {
            unreadable.push(format!("{}: {error}", external(class.name())));
        }
    }

    let (mut safe, mut risky) = (Vec::new(), Vec::new());
    for (name, places) in candidates {
        let list = if places.is_empty() { &mut safe } else { &mut risky };
        list.push(places.iter().fold(external(name), |text, place| text + "\n    " + place));
    }
    let mut text = String::new();
    for (title, lines) in [
        ("Eligible", safe),
        ("Eligible, but their identity is relied on", risky),
        ("Not eligible", refused),
        ("Could not be read", unreadable),
    ] {
        if !lines.is_empty() {
            writeln!(text, "{title} ({}):\n  {}", lines.len(), lines.join("\n  "))?;
        }
    }
    Ok(text)
}

/// The first class of each name, and a line for each file that is no class.
fn read_classes(class_path: &str) -> Result<(Classes, Vec<String>)> {
    let (mut classes, mut unreadable) = (Classes::new(), Vec::new());
    let mut add = |file_name: &str, bytes: Vec<u8>| match ClassFile::parse(bytes.into(), Trust::Untrusted) {
        Ok(class) => _ = classes.entry(class.name().to_owned()).or_insert(class),
        Err(error) => unreadable.push(format!("{file_name}: {error}")),
    };
    class_path.split(':').try_for_each(|entry| jars::for_each_class(Path::new(entry), &mut add))?;
    ensure!(!classes.is_empty() || !unreadable.is_empty(), "{class_path} holds no class files");
    Ok((classes, unreadable))
}

fn declares(class: &ClassFile, name: &str, descriptor: &str) -> bool {
    class.methods.iter().any(|method| (class.utf8(method.name), class.utf8(method.descriptor)) == (name, descriptor))
}

fn external(name: &str) -> String {
    name.replace('/', ".")
}

/// The class, then the superclasses that the program holds. A cycle of them is cut short.
fn ancestry<'a>(class: &'a ClassFile, classes: &'a Classes) -> impl Iterator<Item = &'a ClassFile> {
    std::iter::successors(Some(class), |class| classes.get(class.super_name()?)).take(classes.len())
}

/// Supposes that every eligible superclass becomes a value class too.
fn eligibility(class: &ClassFile, classes: &Classes) -> Result<(), String> {
    let mut value_superclasses = Vec::new();
    let mut verdict = Ok(());
    for ancestor in ancestry(class, classes).collect::<Vec<_>>().into_iter().rev() {
        verdict =
            if ancestor.declares_value_class() { Ok(()) } else { ancestor.check_value_class(&value_superclasses) };
        match verdict {
            Ok(()) => value_superclasses.insert(0, ancestor),
            Err(_) => value_superclasses.clear(),
        }
    }
    verdict
}

fn own_reliances(class: &ClassFile) -> Vec<String> {
    Vec::from_iter(declares(class, "finalize", "()V").then(|| "its finalize() would never run".to_owned()))
}

/// Lists each place in `class` under the candidate whose identity it uses.
fn add_uses(
    class: &ClassFile,
    classes: &Classes,
    candidates: &mut BTreeMap<&str, Vec<String>>,
) -> Result<(), classfile::Error> {
    for method in &class.methods {
        let mut seen = BTreeSet::new();
        for used in class.identity_uses(method)? {
            let Some(places) = candidates.get_mut(used.class.as_str()) else { continue };
            let line = class.code(method).and_then(|code| code.line_at(used.bci));
            let position = match class.source_file().zip(line) {
                Some((file, line)) => format!("{file}:{line}"),
                None => format!("bytecode {}", used.bci.0),
            };
            let effect = match used.reliance {
                Reliance::Monitor => "locking, wait or notify would throw",
                Reliance::WeakReference => "a weak reference would throw",
                Reliance::Comparison => "== would compare fields",
                Reliance::IdentityHash => "the identity hash would depend on fields",
            };
            let place = format!("{}.{}({position}): {effect}", external(class.name()), class.utf8(method.name));
            if seen.insert((used.class, place.clone())) {
                places.push(place);
            }
        }
    }
    if let Some(places) = candidates.get_mut(class.name()).filter(|_| inherits_identity_equals(class, classes)) {
        places.push("it inherits Object.equals, which would compare fields".to_owned());
    }
    Ok(())
}

/// An abstract class leaves this to its subclasses.
fn inherits_identity_equals(class: &ClassFile, classes: &Classes) -> bool {
    let declares_equals = |class| declares(class, "equals", "(Ljava/lang/Object;)Z");
    !class.flags.contains(AccessFlags::ABSTRACT) && !ancestry(class, classes).any(declares_equals)
}
