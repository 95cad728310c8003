//! `-XX:CompileCommand`.

use std::sync::OnceLock;

use crate::class::Method;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Exclude,
    CompileOnly,
    DontInline,
    Print,
}

static COMMANDS: OnceLock<Vec<(Command, wildmatch::WildMatch)>> = OnceLock::new();

pub fn parse(commands: &[String]) -> Result<(), String> {
    let parse_one = |text: &String| {
        let (command, pattern) = match text.split_once(',') {
            Some(("exclude", pattern)) => (Command::Exclude, pattern),
            Some(("compileonly", pattern)) => (Command::CompileOnly, pattern),
            Some(("dontinline", pattern)) => (Command::DontInline, pattern),
            Some(("print", pattern)) => (Command::Print, pattern),
            _ => {
                return Err(format!(
                    "-XX:CompileCommand={text}: expected exclude, compileonly, dontinline or print, a comma and a pattern"
                ));
            }
        };
        Ok((command, wildmatch::WildMatch::new(&pattern.replace("::", ".").replace('/', "."))))
    };
    let parsed = commands.iter().filter(|text| *text != "quiet").map(parse_one).collect::<Result<_, _>>()?;
    COMMANDS.get_or_init(|| parsed);
    Ok(())
}

impl Command {
    fn patterns(self) -> impl Iterator<Item = &'static wildmatch::WildMatch> {
        COMMANDS.get().into_iter().flatten().filter(move |entry| entry.0 == self).map(|entry| &entry.1)
    }

    pub fn names(self, method: &Method) -> bool {
        self.patterns().any(|pattern| pattern.matches(&super::log::name_of(method)))
    }
}

pub fn may_compile(method: &Method) -> bool {
    !Command::Exclude.names(method)
        && (Command::CompileOnly.patterns().next().is_none() || Command::CompileOnly.names(method))
}
