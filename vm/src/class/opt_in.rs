//! Decides whether a class is a value class. It never guesses: something must have asked for that.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use classfile::AccessFlags;
use wildmatch::WildMatch;

use super::Class;
use super::access::throw_incompatible;
use crate::thread::Thread;
use crate::{Result, vm};

pub(super) const VALUE_CLASS: &str = "Lflatjvm/ValueClass;";

/// The classes of the JDK that JEP 401 makes value classes, by package.
const MIGRATING: [(&str, &str); 4] = [
    ("java/lang", "Boolean Byte Character Double Float Integer Long Number Record Short"),
    ("java/util", "Optional OptionalDouble OptionalInt OptionalLong"),
    (
        "java/time",
        "Duration Instant LocalDate LocalDateTime LocalTime MonthDay OffsetDateTime OffsetTime Period Year YearMonth \
         ZonedDateTime",
    ),
    ("java/time/chrono", "ChronoLocalDateImpl HijrahDate JapaneseDate MinguoDate ThaiBuddhistDate"),
];

pub(super) fn is_migrating(name: &str) -> bool {
    let is_listed = |(package, simple_name)| {
        MIGRATING.iter().any(|entry| entry.0 == package && entry.1.split(' ').any(|listed| listed == simple_name))
    };
    vm().options.enable_preview && name.rsplit_once('/').is_some_and(is_listed)
}

/// One pattern of `-XX:ValueClasses`.
struct Pattern {
    text: &'static str,
    matcher: WildMatch,
    has_matched: AtomicBool,
}

static PATTERNS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    let pattern = |text: &'static String| Pattern {
        text,
        matcher: WildMatch::new(&dotted(text)),
        has_matched: AtomicBool::new(false),
    };
    vm().options.value_classes.iter().map(pattern).collect()
});

/// A nested class may be named as source code does.
fn dotted(name: &str) -> String {
    name.replace(['/', '$'], ".")
}

fn patterns_matching(name: &str) -> impl Iterator<Item = &'static Pattern> {
    PATTERNS.iter().filter(move |pattern| pattern.matcher.matches(&dotted(name)))
}

pub(super) fn is_named_by_option(name: &str) -> bool {
    patterns_matching(name).next().is_some()
}

/// Runs at exit, since any class might yet be loaded until then.
pub fn report_unmatched_patterns() {
    for Pattern { text, .. } in PATTERNS.iter().filter(|pattern| !pattern.has_matched.load(Relaxed)) {
        eprintln!("flatjvm: -XX:ValueClasses={text} matched no class that the program loaded, the JDK's aside");
    }
}

/// `class` has its supertypes. Throws if it must be a value class and cannot.
pub(super) fn is_value_class(thread: &Thread, class: &Class) -> Result<bool> {
    let file = class.pool();
    if class.is_trusted {
        return Ok(is_migrating(class.name));
    }
    // A program does not name its hidden classes, and the library makes them for lambdas.
    let patterns: Vec<_> = patterns_matching(class.name).filter(|_| !class.is_hidden).collect();
    patterns.iter().for_each(|pattern| pattern.has_matched.store(true, Relaxed));
    if file.declares_value_class() {
        return match class.superclass.filter(|it| it.superclass.is_some() && !it.is_value) {
            Some(base) => {
                Err(throw_incompatible(thread, format!("Value class {class} extends the identity class {base}")))
            }
            None => Ok(true),
        };
    }
    let is_demanded = file.is_annotated(&file.attributes, VALUE_CLASS)
        || patterns.iter().any(|pattern| !pattern.text.contains(['*', '?']));
    let is_no_candidate = file.flags.intersects(AccessFlags::INTERFACE | AccessFlags::SYNTHETIC);
    if !is_demanded && (patterns.is_empty() || is_no_candidate) {
        return Ok(false);
    }
    match qualifies(class) {
        Ok(()) => Ok(true),
        Err(cause) if is_demanded => {
            Err(thread.throw("java/lang/ClassFormatError", format!("{class} cannot be a value class: {cause}")))
        }
        Err(cause) => {
            eprintln!("flatjvm: -XX:ValueClasses skips {class}: {cause}");
            Ok(false)
        }
    }
}

/// Why the class could not be a value class, if it could not.
pub fn qualifies(class: &Class) -> Result<(), String> {
    let superclasses = class.superclass.into_iter().flat_map(Class::ancestry);
    let value_superclasses: Vec<_> = superclasses.take_while(|it| it.is_value).map(Class::pool).collect();
    class.pool().check_value_class(&value_superclasses)
}
