//! Java source as a tree of text, which knows how each of its parts can be made simpler.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Role {
    /// Stays as it is. Everything that makes a loop or a recursion end has this role.
    #[default]
    Fixed,
    /// Can be left out, or replaced by the statements in it.
    Statement,
    /// Can be replaced by `simplest`, or by an expression in it that has the same one, and so the same type.
    Expression { simplest: String },
}

/// Its text, followed by its children.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub text: String,
    pub children: Vec<Code>,
    pub role: Role,
}

/// A template with each `$` replaced by the next argument, which is [`Code`] or anything printable.
macro_rules! code {
    ($template:expr $(, $argument:expr)* $(,)?) => {
        $crate::code::Code::fill($template, vec![$($crate::code::Code::from($argument)),*])
    };
}
pub(crate) use code;

impl<T: ToString> From<T> for Code {
    fn from(text: T) -> Code {
        Code { text: text.to_string(), ..Code::default() }
    }
}

impl FromIterator<Code> for Code {
    fn from_iter<I: IntoIterator<Item = Code>>(children: I) -> Code {
        Code { children: children.into_iter().collect(), ..Code::default() }
    }
}

impl Code {
    pub fn fill(template: &str, arguments: Vec<Code>) -> Code {
        assert_eq!(template.matches('$').count(), arguments.len(), "{template}");
        let mut arguments = arguments.into_iter();
        template.split('$').flat_map(|text| [Some(text.into()), arguments.next()]).flatten().collect()
    }

    /// The items, with commas between them.
    pub fn list(items: impl IntoIterator<Item = impl Into<Code>>) -> Code {
        items.into_iter().flat_map(|item| [", ".into(), item.into()]).skip(1).collect()
    }

    pub fn with_role(self, role: Role) -> Code {
        Code { role, ..[self].into_iter().collect() }
    }

    pub fn statement(self) -> Code {
        self.with_role(Role::Statement)
    }

    pub fn flatten(&self) -> String {
        self.children.iter().fold(self.text.clone(), |text, child| text + &child.flatten())
    }

    /// The outermost parts below this one that have `role`.
    pub fn parts_with(&self, role: &Role) -> Vec<&Code> {
        let within = self.children.iter();
        within.flat_map(|child| if child.role == *role { vec![child] } else { child.parts_with(role) }).collect()
    }
}

/// One class with a `main` method.
#[derive(Clone, Debug)]
pub struct Program {
    pub name: String,
    /// By name. Only those that `main` leads to are printed.
    pub members: BTreeMap<String, Code>,
    /// Whether it would notice that HotSpot has no value classes.
    pub observes_values: bool,
}

impl Program {
    /// The members in use, each after one that names it.
    pub fn used_members(&self) -> Vec<String> {
        let (mut used, mut seen) = (vec!["main".to_owned()], BTreeSet::from(["main".to_owned()]));
        let mut next = 0;
        while let Some(text) = used.get(next).map(|name| self.members[name].flatten()) {
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
            let new = words.filter(|&word| self.members.contains_key(word) && seen.insert(word.to_owned()));
            used.extend(new.map(str::to_owned));
            next += 1;
        }
        used
    }

    pub fn source(&self) -> String {
        let used = self.used_members();
        let members = self.members.iter().filter(|member| used.contains(member.0));
        let members: String = members.map(|member| member.1.flatten()).collect();
        let text = format!(
            "import flatjvm.*;\nimport java.lang.invoke.*;\nimport java.util.*;\npublic class {} {{\n{members}}}\n",
            self.name
        );
        let (mut source, mut depth) = (String::new(), 0);
        for line in text.lines() {
            depth -= usize::from(line.starts_with('}'));
            source.extend([&"    ".repeat(depth), line, "\n"]);
            depth += usize::from(line.ends_with('{'));
        }
        source
    }
}
