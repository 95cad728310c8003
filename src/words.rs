//! Splits argument files and option variables into words.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Context, Result, bail};

/// A command line whose `@files` are expanded as they are reached, so that those after the main class stay as they are.
pub struct Words {
    given: VecDeque<OsString>,
    /// What is left of the file being read. Files do not nest.
    from_file: VecDeque<OsString>,
}

impl Words {
    pub fn new(words: impl IntoIterator<Item = OsString>) -> Words {
        Words { given: words.into_iter().collect(), from_file: VecDeque::new() }
    }

    pub fn next(&mut self, expand_files: bool) -> Result<Option<String>> {
        let word = loop {
            if let Some(word) = self.from_file.pop_front() {
                break word;
            }
            let Some(word) = self.given.pop_front() else { return Ok(None) };
            match word.as_bytes() {
                [b'@', escaped @ ..] if expand_files && escaped.starts_with(b"@") => {
                    break OsStr::from_bytes(escaped).into();
                }
                [b'@', path @ ..] if expand_files && !path.is_empty() => {
                    let path = OsStr::from_bytes(path);
                    let text = fs::read(path).with_context(|| format!("could not open `{}'", path.display()))?;
                    self.from_file = split_file(&text).into();
                }
                _ => break word,
            }
        };
        match word.into_string() {
            Ok(word) => Ok(Some(word)),
            Err(word) => bail!("{} is not valid UTF-8", word.display()),
        }
    }

    pub fn rest(self) -> impl Iterator<Item = OsString> {
        self.from_file.into_iter().chain(self.given)
    }
}

/// White space separates words, `#` starts a comment, and quotes group up to the end of the line. Only inside quotes
/// is a backslash special: it escapes a character, or joins the next line on.
fn split_file(text: &[u8]) -> Vec<OsString> {
    let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let mut bytes = text.trim_prefix("\u{feff}".as_bytes()).iter().copied().peekable();
    let mut splitter = Splitter::default();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\n' | b'\r' => splitter.end_word(),
            b'#' if splitter.quote.is_none() => while bytes.next_if(|byte| !is_line_end(byte)).is_some() {},
            b'\\' if splitter.quote.is_some() => match bytes.next() {
                Some(b'\n' | b'\r') | None => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                Some(b'n') => splitter.push(b'\n'),
                Some(b'r') => splitter.push(b'\r'),
                Some(b't') => splitter.push(b'\t'),
                Some(b'f') => splitter.push(b'\x0c'),
                Some(other) => splitter.push(other),
            },
            _ => splitter.feed(byte),
        }
    }
    splitter.finish()
}

/// White space separates words, and quotes group.
pub fn split_variable(name: &str, value: &OsStr) -> Result<Vec<OsString>> {
    let mut splitter = Splitter::default();
    value.as_bytes().iter().for_each(|&byte| splitter.feed(byte));
    if splitter.quote.is_some() {
        bail!("Unmatched quote in environment variable {name}");
    }
    Ok(splitter.finish())
}

#[derive(Default)]
struct Splitter {
    words: Vec<OsString>,
    /// `None` between words, which is not the same as the empty word `""`.
    word: Option<Vec<u8>>,
    quote: Option<u8>,
}

impl Splitter {
    fn feed(&mut self, byte: u8) {
        match self.quote {
            Some(quote) if byte == quote => self.quote = None,
            None if matches!(byte, b'"' | b'\'') => {
                self.quote = Some(byte);
                self.word.get_or_insert_default();
            }
            None if byte.is_ascii_whitespace() => self.end_word(),
            _ => self.push(byte),
        }
    }

    fn push(&mut self, byte: u8) {
        self.word.get_or_insert_default().push(byte);
    }

    fn end_word(&mut self) {
        self.quote = None;
        self.words.extend(self.word.take().map(OsString::from_vec));
    }

    fn finish(mut self) -> Vec<OsString> {
        self.end_word();
        self.words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn argument_files_are_split_as_by_java() {
        let cases: [(&str, &[&str]); 9] = [
            ("-cp lib\r\n\tMain\r\n", &["-cp", "lib", "Main"]),
            ("\u{feff}-Dname=größe", &["-Dname=größe"]),
            ("# note\r\na # \"note\nb '#c'", &["a", "b", "#c"]),
            (r#"-Dx="a b"'c "d"' "" e"#, &[r#"-Dx=a bc "d""#, "", "e"]),
            (r#"a\tb "a\tb\\\"""#, &[r"a\tb", "a\tb\\\""]),
            ("\"a:\\\r\n    b\" c", &["a:b", "c"]),
            ("\"a \\\n  \\ b\"", &["a  b"]),
            ("\"open quote\nb c", &["open quote", "b", "c"]),
            ("", &[]),
        ];
        for (text, words) in cases {
            assert_eq!(split_file(text.as_bytes()), words, "{text:?}");
        }
    }

    #[test]
    fn variables_have_quotes_but_no_escapes_or_comments() {
        assert_eq!(split_variable("V", r#" -Da='b c' "\n"  #d"#.as_ref()).unwrap(), ["-Da=b c", r"\n", "#d"]);
        let error = split_variable("V", "'a".as_ref()).unwrap_err();
        assert_eq!(error.to_string(), "Unmatched quote in environment variable V");
    }
}
