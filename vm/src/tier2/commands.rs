//! `-XX:CompileCommand` and `-XX:DeoptimizeAt`.

use std::sync::OnceLock;

use classfile::Pc;
use jit::host::Site;

use super::explain::line_of;
use crate::class::Method;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Exclude,
    CompileOnly,
    DontInline,
    Print,
    Log,
    /// Tests what follows a fault of the compiler.
    Panic,
}

static COMMANDS: OnceLock<Vec<(Command, wildmatch::WildMatch)>> = OnceLock::new();

pub fn parse(commands: &[String]) -> Result<(), String> {
    let parse_one = |text: &String| {
        let (command, pattern) = match text.split_once(',') {
            Some(("exclude", pattern)) => (Command::Exclude, pattern),
            Some(("compileonly", pattern)) => (Command::CompileOnly, pattern),
            Some(("dontinline", pattern)) => (Command::DontInline, pattern),
            Some(("print", pattern)) => (Command::Print, pattern),
            Some(("log", pattern)) => (Command::Log, pattern),
            Some(("panic", pattern)) => (Command::Panic, pattern),
            _ => {
                return Err(format!(
                    "-XX:CompileCommand={text}: expected exclude, compileonly, dontinline, print, log or panic, a comma and a pattern"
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

/// Whether this is the first instruction of a line that `-XX:DeoptimizeAt` names.
pub fn starts_chosen_line(site: Site) -> bool {
    let holder = Method::from_id(site.method).holder();
    let is_named =
        |name: &str| holder.to_string() == name || holder.file().and_then(|it| it.source_file()) == Some(name);
    let is_on = |pc, line| line_of(Site { pc: Pc(pc), ..site }) == Some(line);
    let mut chosen = crate::vm().options.deoptimize_at.iter();
    chosen.any(|(name, line)| is_named(name) && is_on(site.pc.0, *line) && !(0..site.pc.0).any(|pc| is_on(pc, *line)))
}
