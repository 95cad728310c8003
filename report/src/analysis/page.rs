//! The HTML report: one file with the scripts of `report/page/`, the run, and a block of details for each method.
//!
//! A block is parsed only when its method is opened. Everything from the program is in JSON, and the scripts put it
//! in the page only as text.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::json;

use super::findings::Finding;
use super::run::{Contents, Line, Listing, MachineCode, Run};
use super::sources::{Sources, relative_path};
use super::totals;
use crate::{Place, Sample, disassemble};

/// The methods that matter least have no details once the others' take this many bytes.
const DETAIL_BUDGET: usize = 16 << 20;
const MOST_SAMPLES: usize = 100_000;
const CONTEXT_LINES: u32 = 3;
/// The page shows no more of one method.
const MOST_LINES: u32 = 2000;

macro_rules! modules {
    ($($name:literal),*) => {
        [$((concat!("#", $name), include_str!(concat!("../../page/", $name, ".js")))),*]
    };
}

const TEMPLATE: &str = include_str!("../../page/index.html");
const STYLE: &str = include_str!("../../page/style.css");
const MODULES: &[(&str, &str)] = &modules!(
    "compilation",
    "data",
    "deopts",
    "dom",
    "flame",
    "layouts",
    "loops",
    "main",
    "method",
    "methods",
    "overview",
    "source",
    "timeline"
);

#[derive(Serialize)]
struct MethodDetails<'a> {
    listing: Option<&'a Listing>,
    /// In the order of the method's `compilations`.
    compilations: Vec<CompilationDetails<'a>>,
}

#[derive(Serialize)]
struct CompilationDetails<'a> {
    #[serde(flatten)]
    contents: &'a Contents,
    address: Option<u32>,
    assembly: Vec<Instruction<'a>>,
}

/// Its offset, its text, its comment, and its line if that differs from the one before.
#[derive(Serialize)]
struct Instruction<'a>(u32, String, Option<&'a str>, Option<&'a Place>);

/// The lines of source that the page shows, for each method.
#[derive(Default)]
struct Excerpts(BTreeMap<usize, BTreeSet<u32>>);

impl Excerpts {
    fn add(&mut self, Line { method, line }: Line, context: u32) {
        let lines = line.into_iter().flat_map(|line| line.saturating_sub(context)..=line.saturating_add(context));
        self.0.entry(method).or_default().extend(lines);
    }

    fn add_method(&mut self, run: &Run, method: usize) {
        let Some((first, last)) = run.methods[method].lines else { return };
        let lines = first.saturating_sub(CONTEXT_LINES)..=last.min(first.saturating_add(MOST_LINES)).saturating_add(1);
        self.0.entry(method).or_default().extend(lines);
    }

    /// The lines of each file that was found, and each method's file.
    fn read(self, run: &Run, source_path: &[String]) -> (Vec<BTreeMap<u32, String>>, HashMap<usize, usize>) {
        let mut by_file: BTreeMap<String, Vec<(usize, BTreeSet<u32>)>> = BTreeMap::new();
        self.0
            .into_iter()
            .for_each(|entry| by_file.entry(relative_path(&run.methods[entry.0])).or_default().push(entry));
        let mut sources = Sources::find(by_file.keys(), source_path, &run.launch);
        let (mut files, mut file_of) = (Vec::new(), HashMap::new());
        for (text, methods) in by_file.iter().filter_map(|(path, methods)| Some((sources.read(path)?, methods))) {
            let wanted: BTreeSet<_> = methods.iter().flat_map(|(_, lines)| lines).collect();
            file_of.extend(methods.iter().map(|&(method, _)| (method, files.len())));
            files.push(
                (1..).zip(text.lines()).filter(|it| wanted.contains(&it.0)).map(|(n, line)| (n, line.into())).collect(),
            );
        }
        (files, file_of)
    }
}

pub fn write(run: &Run, findings: &[Finding], source_path: Option<&[String]>, out: &mut impl Write) -> io::Result<()> {
    let (head, tail) = TEMPLATE.split_once("<!-- contents -->").expect("the template has a place for them");
    let url = |source| format!("data:text/javascript;charset=utf-8;base64,{}", BASE64_STANDARD.encode(source));
    let imports: BTreeMap<_, _> = MODULES.iter().map(|&(name, source)| (name, url(source))).collect();
    writeln!(
        out,
        "{head}<style>{STYLE}</style>\n<script type=\"importmap\">{}</script>",
        json!({ "imports": imports })
    )?;

    let mut excerpts = Excerpts::default();
    let mut written = 0;
    for method in by_importance(run) {
        if written < DETAIL_BUDGET {
            written += write_json(out, &format!("method-{method}"), &details(run, method, &mut excerpts))?;
        }
    }
    let places = run.deopts.iter().map(|deopt| deopt.place).chain(findings.iter().filter_map(|finding| finding.place));
    places.for_each(|place| excerpts.add(place, CONTEXT_LINES));
    run.deopts.iter().flat_map(|deopt| &deopt.inlined_into).for_each(|&call| excerpts.add(call, 0));
    let (files, file_of) = source_path.map(|path| excerpts.read(run, path)).unwrap_or_default();

    let activities: BTreeSet<_> = run.samples.iter().map(|it| (it.activity, it.activity.describe())).collect();
    write_json(out, "run", run)?;
    write_json(
        out,
        "extras",
        &json!({"findings": findings, "files": files, "file_of": file_of, "activities": activities, "samples": thinned(&run.samples)}),
    )?;
    out.write_all(tail.as_bytes())
}

/// In a long run, one of each few samples stands for them all. Which one varies, since threads take turns.
fn thinned(samples: &[Sample]) -> Vec<Sample> {
    let pick = |(index, few): (usize, &[Sample])| {
        let sample = &few[BuildHasherDefault::<DefaultHasher>::new().hash_one(index) as usize % few.len()];
        Sample { cpu_micros: sample.cpu_micros.saturating_mul(few.len() as u32), ..*sample }
    };
    samples.chunks(samples.len() / MOST_SAMPLES + 1).enumerate().map(pick).collect()
}

/// Gives its length.
fn write_json(out: &mut impl Write, id: &str, value: &impl Serialize) -> io::Result<usize> {
    // With no `<`, nothing in it can end the element.
    let json = serde_json::to_string(value)?.replace('<', "\\u003c");
    writeln!(out, "<script type=\"application/json\" id=\"{id}\">{json}</script>")?;
    Ok(json.len())
}

/// The methods that there is something to show of.
fn by_importance(run: &Run) -> Vec<usize> {
    let roots: HashMap<_, _> = run.compilations.iter().map(|it| (it.id, it.method)).collect();
    let root_of = |sample: &Sample| roots.get(&sample.code?.0).copied();
    let charged = run
        .own_times()
        .flat_map(|(place, it)| [Some(place.method), root_of(it)].map(|method| (method, it.cpu_micros.into())));
    let times = totals(charged);
    let lost = run
        .deopts
        .iter()
        .flat_map(|it| [Some(it.place.method), it.compilation.map(|index| run.compilations[index].method)]);
    let deoptimized: BTreeSet<_> = lost.flatten().collect();
    let has_details =
        |&index: &usize| run.methods[index].listing.is_some() || !run.methods[index].compilations.is_empty();
    let mut methods: Vec<_> = (0..run.methods.len()).filter(has_details).collect();
    methods.sort_by_key(|&index| {
        let (is_own, has_deoptimized) = (!run.methods[index].is_library, deoptimized.contains(&index));
        std::cmp::Reverse((is_own && has_deoptimized, times.get(&Some(index)), has_deoptimized, is_own))
    });
    methods
}

fn details<'a>(run: &'a Run, index: usize, excerpts: &mut Excerpts) -> MethodDetails<'a> {
    let method = &run.methods[index];
    excerpts.add_method(run, index);
    let compilations = method.compilations.iter().map(|&compilation| {
        let contents = &run.compilations[compilation].contents;
        let places = contents.code.iter().flat_map(|code| &code.places);
        places.filter_map(|(_, place)| contents.line_of(place)).for_each(|line| excerpts.add(line, 0));
        let assembly = contents.code.as_ref().map(assembly).unwrap_or_default();
        CompilationDetails { contents, address: contents.code.as_ref().map(|code| code.address), assembly }
    });
    MethodDetails { listing: method.listing.as_ref(), compilations: compilations.collect() }
}

fn assembly(code: &MachineCode) -> Vec<Instruction<'_>> {
    let bytes = BASE64_STANDARD.decode(&code.bytes).unwrap_or_default();
    let notes: HashMap<_, _> = code.notes.iter().map(|(offset, note)| (*offset, note.as_str())).collect();
    let places: HashMap<_, _> = code.places.iter().map(|(offset, place)| (*offset, place)).collect();
    let annotated = |(offsets, text): (std::ops::Range<u32>, String)| {
        Instruction(offsets.start, text, notes.get(&offsets.end).copied(), places.get(&offsets.start).copied())
    };
    disassemble(&bytes, code.address).map(annotated).collect()
}
