//! The small languages of options' values: sizes, percentages and `-Xlog`.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use report::Destination;

use crate::request::Request;

pub fn number<T: FromStr>(text: &str) -> Result<T> {
    text.parse().ok().context("expected a number")
}

/// A number of bytes, with an optional suffix `k`, `m`, `g` or `t`.
pub fn size(text: &str) -> Result<usize> {
    let suffixes = [(['k', 'K'], 10), (['m', 'M'], 20), (['g', 'G'], 30), (['t', 'T'], 40)];
    let (digits, shift) =
        suffixes.into_iter().find_map(|(suffix, shift)| Some((text.strip_suffix(suffix)?, shift))).unwrap_or((text, 0));
    // The class library reads sizes as `long`s.
    let bytes = digits.parse::<i64>().ok().and_then(|count| usize::try_from(count.checked_mul(1 << shift)?).ok());
    bytes.context("expected a size such as 512k, 64m or 2g")
}

/// A file that will be overwritten. If its name is left out, the program's would be taken for it.
pub fn output_file(name: impl Into<PathBuf>) -> Result<PathBuf> {
    let path = name.into();
    let is_code = path.extension().is_some_and(|it| ["java", "class", "jar"].iter().any(|code| it == *code));
    ensure!(!is_code, "{} would be overwritten: name a file for the output", path.display());
    Ok(path)
}

pub fn max_heap(text: &str) -> Result<Option<usize>> {
    let bytes = size(text)?;
    ensure!(bytes >= 2 << 20, "Too small maximum heap: specify at least 2m");
    Ok(Some(bytes))
}

/// The bounds are HotSpot's. Zero asks for the default.
pub fn stack_size(bytes: usize) -> Result<Option<usize>> {
    ensure!(bytes == 0 || (136 << 10..=1 << 30).contains(&bytes), "a thread's stack size must be from 136k to 1g");
    Ok((bytes != 0).then_some(bytes))
}

pub fn percentage(text: &str) -> Result<f64> {
    text.parse().ok().filter(|share| (0.0..=100.0).contains(share)).context("expected a number from 0 to 100")
}

/// `-Xlog:selections:output:decorators:rotation`. Of HotSpot's many tags, `gc` and `class+load` have an equivalent.
pub fn log(request: &mut Request, text: &str) -> Result<()> {
    let (selections, rest) = text.split_once(':').unwrap_or((text, ""));
    let rest = rest.trim_prefix("file=");
    let output = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').context("the file name's quote is not closed")?.0,
        None => rest.split_once(':').map_or(rest, |(output, _)| output),
    };
    let destination = match output {
        "" | "stdout" => Destination::Stdout,
        "stderr" => Destination::Stderr,
        file => Destination::File(file.into()),
    };
    for selection in selections.split(',') {
        let (tags, level) = selection.split_once('=').unwrap_or((selection, "info"));
        let levels = ["off", "error", "warning", "info", "debug", "trace"];
        ensure!(levels.contains(&level), "the level must be one of {}", levels.join(", "));
        let on = matches!(level, "info" | "debug" | "trace");
        match tags.trim_end_matches('*') {
            "disable" => (request.options.events.gc_log, request.options.verbose_class) = (None, false),
            "gc" if on => request.options.events.gc_log = Some(destination.clone()),
            "gc" => drop(request.options.events.gc_log.take_if(|current| *current == destination)),
            "class+load" if destination == Destination::Stdout => request.options.verbose_class = on,
            _ if on => request.ignored.push(format!("-Xlog:{selection}")),
            _ => {}
        }
    }
    Ok(())
}

/// `Name.java:12` or `pkg.Class:12`.
pub fn source_line(place: &str) -> Result<(String, u32)> {
    let parts = place.rsplit_once(':').and_then(|(name, line)| Some((name.into(), line.parse().ok()?)));
    parts.context("expected a source file or a class, a colon and a line, such as Route.java:22")
}

/// A file with a command on each line, as JMH writes for its forks. Spaces may separate a command's parts.
pub fn compile_command_file(request: &mut Request, path: &str) -> Result<()> {
    let text = std::fs::read_to_string(path)?;
    for line in text.trim_start_matches('\u{feff}').lines() {
        let uncommented = line.split_once('#').map_or(line, |(before, _)| before);
        let parts: Vec<_> = uncommented.split([',', ' ', '\t']).filter(|part| !part.is_empty()).collect();
        match parts[..] {
            [] | ["quiet"] => {}
            [hint @ ("inline" | "option" | "break"), ..] => {
                let notice = format!("{hint} (in {path})");
                if !request.ignored.contains(&notice) {
                    request.ignored.push(notice);
                }
            }
            [command, ref pattern @ ..] => {
                request.options.compile_commands.push(format!("{command},{}", pattern.join(".")));
            }
        }
    }
    Ok(())
}

/// HotSpot's levels 1 to 3 are its quick compiler, and 4 its optimizing one.
pub fn stop_at_level(request: &mut Request, level: &str) -> Result<()> {
    match level {
        "0" => request.options.mode = vm::Mode::Interpreted,
        "1" | "2" | "3" => request
            .ignored
            .push(format!("-XX:TieredStopAtLevel={level} (there is one compiler, which -Xint turns off)")),
        _ => ensure!(level == "4", "expected a level from 0 to 4"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_binary_suffixes() {
        for (text, bytes) in
            [("0", 0), ("12", 12), ("3k", 3 << 10), ("48M", 48 << 20), ("2g", 2 << 30), ("1T", 1 << 40)]
        {
            assert_eq!(size(text).unwrap(), bytes);
        }
        for text in ["", "m", "-1", "1.5g", "1gb", "1é", "9999999999t"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn xlog_selects_the_collector_and_its_output() {
        let file = |name: &str| Some(Destination::File(name.into()));
        for (text, destination, ignored) in [
            ("gc", Some(Destination::Stdout), ""),
            ("gc*=debug:stderr", Some(Destination::Stderr), ""),
            ("gc:gc.log", file("gc.log"), ""),
            ("gc*,safepoint:file=gc-%p.log:time:filecount=5", file("gc-%p.log"), "-Xlog:safepoint"),
            ("gc:file=\"a:b\":time", file("a:b"), ""),
            ("gc=warning", None, ""),
            ("gc+heap", None, "-Xlog:gc+heap"),
            ("gc,disable", None, ""),
        ] {
            let mut request = Request::default();
            log(&mut request, text).unwrap();
            assert_eq!((request.options.events.gc_log, &*request.ignored.concat()), (destination, ignored), "{text}");
        }
    }
}
