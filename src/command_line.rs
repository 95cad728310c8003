//! Reads the command line and the option variables against the table.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::request::Request;
use crate::spec::Form;
use crate::words::{self, Words};
use crate::{Environment, help, hotspot_flags, table};

/// `notify` takes the lines that are printed on stderr whether or not there is an error.
pub fn parse(
    arguments: impl IntoIterator<Item = OsString>,
    environment: Environment,
    notify: &mut dyn FnMut(String),
) -> Result<Request> {
    let mut picked_up = |name, prefix| {
        let value = environment(name);
        if let Some(value) = &value {
            notify(format!("{prefix}Picked up {name}: {}", value.display()));
        }
        words::split_variable(name, &value.unwrap_or_default()).map(|words| (name, Words::new(words)))
    };
    // Announced in `java`'s order, which is not the order in which they apply.
    let launcher_options = picked_up("JDK_JAVA_OPTIONS", "NOTE: ")?;
    let tool_options = picked_up("JAVA_TOOL_OPTIONS", "")?;
    let overrides = picked_up("_JAVA_OPTIONS", "")?;

    let mut parser = Parser::default();
    if let Some(class_path) = environment("CLASSPATH") {
        parser.request.set_class_path(&class_path.to_string_lossy());
    }
    parser.read_variable(tool_options)?;
    parser.read_variable(launcher_options)?;
    parser.read_command_line(Words::new(arguments))?;
    parser.read_variable(overrides)?;

    let mut request = parser.finish()?;
    if !request.ignored.is_empty() {
        notify(format!("flatjvm: these options have no effect: {}", request.ignored.join(" ")));
    }
    request.finish()?;
    Ok(request)
}

#[derive(Default)]
struct Parser {
    request: Request,
    /// Unknown `-X` options. They wait until the end, since a later option may excuse them.
    unrecognized: Vec<String>,
}

impl Parser {
    fn next_word(&self, words: &mut Words) -> Result<Option<String>> {
        words.next(!self.request.argument_files_disabled)
    }

    fn read_command_line(&mut self, mut words: Words) -> Result<()> {
        while self.request.action.is_none()
            && let Some(word) = self.next_word(&mut words)?
        {
            if word.starts_with('-') {
                self.read_option(&word, &mut words)?;
            } else {
                self.request.run(word)?;
            }
        }
        self.request.arguments.extend(words.rest());
        Ok(())
    }

    /// A variable may hold any option but those that choose what to run.
    fn read_variable(&mut self, (name, mut words): (&str, Words)) -> Result<()> {
        let chosen = (self.request.action.take(), std::mem::take(&mut self.request.expects_jar));
        while let Some(word) = self.next_word(&mut words)? {
            ensure!(word.starts_with('-'), "Cannot specify main class {word} in environment variable {name}");
            self.read_option(&word, &mut words).with_context(|| format!("in environment variable {name}"))?;
            let chooses = self.request.action.is_some() || self.request.expects_jar;
            ensure!(!chooses, "Option {word} is not allowed in environment variable {name}");
        }
        (self.request.action, self.request.expects_jar) = chosen;
        Ok(())
    }

    fn read_option(&mut self, word: &str, words: &mut Words) -> Result<()> {
        let Some((option, attached)) = table::all().find_map(|option| Some((option, option.attached_value(word)?)))
        else {
            return self.read_foreign_option(word);
        };
        let mut as_vm_argument = word.to_owned();
        match option.form {
            Form::Flag(set) => set(&mut self.request),
            Form::Switch(set) => set(&mut self.request, word.starts_with("-XX:+")),
            Form::Joined(_, setter) | Form::Qualified(_, setter) => {
                setter.apply(&mut self.request, attached).with_context(|| format!("Invalid option {word}"))?;
            }
            Form::Separate(placeholder, setter) => {
                let value = match attached.strip_prefix('=') {
                    Some(value) => Some(value.to_owned()),
                    None => self.next_word(words)?.filter(|value| !value.starts_with('-')),
                };
                let value = value.with_context(|| format!("{word} requires a value: {word} {placeholder}"))?;
                // One word, which is also the form that source mode passes on to javac.
                as_vm_argument = format!("{}={value}", option.names().next_back().unwrap_or(word));
                setter.apply(&mut self.request, &value).with_context(|| format!("Invalid option {as_vm_argument}"))?;
            }
        }
        if option.is_vm_argument {
            self.request.options.vm_arguments.push(as_vm_argument);
        }
        Ok(())
    }

    fn read_foreign_option(&mut self, word: &str) -> Result<()> {
        if let Some(feature) = hotspot_flags::unsupported_feature(word) {
            bail!("{word}: flatjvm does not support this feature: {feature}");
        } else if hotspot_flags::is_ignored(word) {
            self.request.ignored.push(word.into());
        } else if word.starts_with("-X") {
            self.unrecognized.push(word.into());
        } else {
            return Err(unrecognized(word));
        }
        self.request.options.vm_arguments.push(word.into());
        Ok(())
    }

    fn finish(mut self) -> Result<Request> {
        match self.unrecognized.first() {
            Some(word) if !self.request.ignore_unrecognized => return Err(unrecognized(word)),
            _ => self.request.ignored.extend(self.unrecognized),
        }
        Ok(self.request)
    }
}

fn unrecognized(word: &str) -> anyhow::Error {
    match help::nearest(word) {
        Some(option) => anyhow!("Unrecognized option: {word}\nDid you mean {option}?"),
        None => anyhow!("Unrecognized option: {word}\nflatjvm --help lists the options."),
    }
}

#[cfg(test)]
mod tests;
