//! What the table says of one option: how it is written, and what it sets.

use anyhow::{Result, ensure};

use crate::request::Request;

pub struct Spec {
    /// Spellings, with spaces between them. `RuntimeMXBean` shows an option with a separate value under the last one.
    names: &'static str,
    pub form: Form,
    /// Markdown.
    pub help: &'static str,
    /// Whether `RuntimeMXBean` lists it. As in `java`, the options that choose what to run are left out.
    pub is_vm_argument: bool,
}

impl Spec {
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }

    /// If `word` is this option, the part of it that gives a value, which may be empty.
    pub fn attached_value<'a>(&self, word: &'a str) -> Option<&'a str> {
        let unsigned = |switch: &'a str| switch.strip_prefix("-XX:")?.strip_prefix(['+', '-']);
        self.names().find_map(|name| match self.form {
            _ if word == name => Some(""),
            Form::Flag(_) => None,
            Form::Switch(_) => (unsigned(word) == unsigned(name)).then_some(""),
            Form::Joined(..) => word.strip_prefix(name),
            Form::Qualified(..) => word.strip_prefix(name)?.strip_prefix(':'),
            Form::Separate(..) => {
                word.strip_prefix(name).filter(|rest| name.starts_with("--") && rest.starts_with('='))
            }
        })
    }
}

/// How an option is written, with the name of its value for `--help`.
#[derive(Clone, Copy)]
pub enum Form {
    Flag(fn(&mut Request)),
    /// `-XX:+Name` or `-XX:-Name`. The table spells it with the sign that is not the default.
    Switch(fn(&mut Request, bool)),
    /// `-nameVALUE`.
    Joined(&'static str, Setter),
    /// `-name` or `-name:VALUE`.
    Qualified(&'static str, Setter),
    /// `-name VALUE`, and for a name with two hyphens also `--name=VALUE`.
    Separate(&'static str, Setter),
}

#[derive(Clone, Copy)]
pub enum Setter {
    Any(fn(&mut Request, &str)),
    Checked(fn(&mut Request, &str) -> Result<()>),
    Property(&'static str),
    /// One of a list of words, stored in a property.
    Choice(&'static str, &'static [&'static str]),
    /// A numbered property, for an option that may be repeated.
    Repeated(&'static str),
}

impl Setter {
    pub fn apply(self, request: &mut Request, value: &str) -> Result<()> {
        match self {
            Self::Any(set) => set(request, value),
            Self::Checked(set) => set(request, value)?,
            Self::Property(name) => request.set(name, value),
            Self::Choice(name, words) => {
                ensure!(words.contains(&value), "expected one of {}", words.join(", "));
                request.set(name, value);
            }
            Self::Repeated(name) => {
                ensure!(!value.is_empty(), "the value is empty");
                request.append(name, value);
            }
        }
        Ok(())
    }
}

pub const fn option(names: &'static str, form: Form, help: &'static str) -> Spec {
    Spec { names, form, help, is_vm_argument: true }
}

pub const fn launcher_option(names: &'static str, form: Form, help: &'static str) -> Spec {
    Spec { names, form, help, is_vm_argument: false }
}
