//! `--help`, and suggestions for an option that is not in the table.

use std::fmt::Write;

use crate::hotspot_flags::{IGNORED, IGNORED_XX};
use crate::spec::{Form, Spec};
use crate::table;

const USAGE: &str = "\
Usage: flatjvm [options] Main [arguments]
       flatjvm [options] -jar app.jar [arguments]
       flatjvm [options] -m module[/Main] [arguments]
       flatjvm [options] Main.java [arguments]
";

const FOOTER: &str = "
@FILE stands for the words in that file. JAVA_TOOL_OPTIONS and JDK_JAVA_OPTIONS hold options
that come first. HotSpot's tuning flags are accepted and have no effect.
";

pub fn text() -> String {
    const COLUMN: usize = 28;
    let mut text = USAGE.to_owned();
    for (title, options) in table::SECTIONS {
        let _ = writeln!(text, "\n{title}:");
        for option in options {
            let mut synopsis = spellings(option).collect::<Vec<_>>().join(", ");
            if synopsis.len() > COLUMN {
                synopsis += &format!("\n  {:COLUMN$}", "");
            }
            let _ = writeln!(text, "  {synopsis:COLUMN$}  {}", option.help.replace('`', ""));
        }
    }
    text + FOOTER
}

fn spellings(option: &Spec) -> impl Iterator<Item = String> {
    option.names().map(|name| match option.form {
        Form::Flag(_) | Form::Switch(_) => name.to_owned(),
        Form::Joined(value, _) => format!("{name}{value}"),
        Form::Qualified(value, _) => format!("{name}[:{value}]"),
        Form::Separate(value, _) => format!("{name} {value}"),
    })
}

/// The known option that `word` is most likely a misspelling of.
pub fn nearest(word: &str) -> Option<String> {
    let own = table::all().flat_map(Spec::names).map(|name| (name, false));
    let ignored = IGNORED.split(' ').map(|name| (name.trim_end_matches('*'), false));
    let known = own.chain(ignored).chain(IGNORED_XX.split(' ').map(|name| (name, true)));
    let misspelt = stem(word);
    let (distance, (name, is_bare)) = known
        .map(|known| (strsim::osa_distance(&misspelt, &stem(known.0)), known))
        .min_by_key(|(distance, _)| *distance)?;
    let sign = ["-XX:+", "-XX:-"].into_iter().find(|sign| word.starts_with(sign));
    let suggestion = match (name.strip_prefix("-XX:+").or(name.strip_prefix("-XX:-")), is_bare) {
        (Some(switch), _) if sign.is_some() => format!("{}{switch}", sign?),
        (_, true) if word.contains('=') => format!("-XX:{name}="),
        (_, true) => format!("{}{name}", sign.unwrap_or("-XX:+")),
        _ => name.to_owned(),
    };
    (distance <= misspelt.len().div_ceil(4)).then_some(suggestion)
}

/// An option's name without what people most often get wrong or add: hyphens, sign, case and value.
fn stem(word: &str) -> String {
    let name = word.trim_prefix("-XX:").trim_start_matches(['-', '+']);
    let value_start = |letter: char| letter == '=' || letter.is_ascii_digit() && name.starts_with(['X', 'x']);
    name.split(value_start).next().unwrap_or(name).to_lowercase()
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;
    use crate::hotspot_flags::UNSUPPORTED;

    #[test]
    fn misspellings_lead_to_the_option() {
        for (word, meant) in [
            ("--classpath", "-classpath"),
            ("--add-open=a/b=c", "--add-opens"),
            ("-xmx2g", "-Xmx"),
            ("-Xbacth", "-Xbatch"),
            ("-verbose:cg", "-verbose:gc"),
            ("-XX:+PrintCompilaton", "-XX:+PrintCompilation"),
            ("-XX:PrintCompilation", "-XX:+PrintCompilation"),
            ("-XX:+FlatenValues", "-XX:+FlattenValues"),
            ("-XX:MaxRamPercentage=50", "-XX:MaxRAMPercentage="),
            ("-XX:-UseG1CG", "-XX:-UseG1GC"),
            ("-XX:MaxMetaSpaceSize=1g", "-XX:MaxMetaspaceSize="),
        ] {
            assert_eq!(nearest(word).as_deref(), Some(meant), "{word}");
        }
        assert_eq!(nearest("--make-it-faster"), None);
    }

    fn markdown() -> String {
        let code = |names: &mut dyn Iterator<Item = String>| {
            names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
        };
        let list = |names: &str| code(&mut names.split(' ').map(String::from));
        let mut page = String::new();
        for (title, options) in table::SECTIONS {
            page += &format!("\n## {title}\n\n| Option | Effect |\n|---|---|\n");
            for option in options {
                page += &format!("| {} | {} |\n", code(&mut spellings(option)), option.help);
            }
        }
        page += "\n## Accepted with no effect\n\nOne line on stderr names those that were given.\n\n";
        page += &format!("{}\n\nAfter `-XX:`, with a sign or a value: {}\n", list(IGNORED), list(IGNORED_XX));
        page += "\n## Refused\n\nThe error names the feature.\n\n| Feature | Options |\n|---|---|\n";
        for (feature, names) in UNSUPPORTED {
            page += &format!("| {feature} | {} |\n", list(names));
        }
        page
    }

    #[test]
    fn the_options_page_is_current() {
        const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test --bin flatjvm -->\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/options.md");
        let page = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        let (introduction, generated) = page.split_once(MARKER).unwrap();
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::write(path, [introduction, MARKER, &markdown()].concat()).unwrap();
        } else {
            assert!(generated == markdown(), "docs/options.md is stale: UPDATE_DOCS=1 cargo test --bin flatjvm");
        }
    }
}
