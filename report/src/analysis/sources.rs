//! Finds source files when a report is written. The log has only their names.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use zip::ZipArchive;

use super::names;
use super::run::Method;
use crate::Launch;

/// A search of a folder such as `/` must end soon.
const MOST_ENTRIES: usize = 30_000;
const LARGEST_FILE: u64 = 8 << 20;
const EXTENSIONS: [&str; 5] = ["java", "kt", "scala", "groovy", "clj"];

enum Location {
    File(PathBuf),
    /// An archive, and an entry of it.
    Entry(usize, usize),
}

#[derive(Default)]
pub struct Sources {
    /// For each wanted name, the files that have it with their paths, in order of preference.
    by_name: HashMap<String, Vec<(PathBuf, Location)>>,
    archives: Vec<ZipArchive<BufReader<File>>>,
}

/// Such as `java/lang/String.java`.
pub fn relative_path(method: &Method) -> String {
    let (package, class, _) = names::split(&method.name);
    let file = method.file.clone().unwrap_or_else(|| format!("{}.java", class.split('$').next().unwrap_or(class)));
    if package.is_empty() { file } else { format!("{}/{file}", package.replace('.', "/")) }
}

impl Sources {
    pub fn find<'a>(relative_paths: impl Iterator<Item = &'a String>, source_path: &[String], launch: &Launch) -> Self {
        let (mut sources, folder) = (Self::default(), Path::new(&launch.folder));
        sources.by_name.extend(relative_paths.map(|path| (file_name(path).into(), Vec::new())));
        let logged = launch.source_path.iter().map(|path| folder.join(path));
        let mut roots: Vec<_> =
            source_path.iter().map(PathBuf::from).chain(logged).chain([folder.into(), ".".into()]).collect();
        // The file that source mode launched has its companions beside it.
        roots.extend(
            roots.clone().iter().filter(|root| is_source(root)).filter_map(|file| Some(file.parent()?.to_owned())),
        );
        roots.push(Path::new(&launch.java_home).join("lib/src.zip"));
        let mut seen = std::collections::HashSet::new();
        for root in roots.iter().filter_map(|root| root.canonicalize().ok()).filter(|root| seen.insert(root.clone())) {
            if root.is_dir() || is_source(&root) { sources.add_folder(&root) } else { _ = sources.add_archive(&root) }
        }
        sources
    }

    fn add(&mut self, path: &str, location: Location) {
        if let Some(files) = self.by_name.get_mut(file_name(path)).filter(|_| is_source(path.as_ref())) {
            files.push((path.into(), location));
        }
    }

    fn add_folder(&mut self, root: &Path) {
        let is_searched = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || matches!(&*name, "node_modules" | "target"))
        };
        let entries =
            WalkDir::new(root).same_file_system(true).into_iter().filter_entry(is_searched).take(MOST_ENTRIES);
        let is_wanted = |entry: &walkdir::DirEntry| self.by_name.contains_key(&*entry.file_name().to_string_lossy());
        let mut files: Vec<_> = entries.flatten().filter(|it| is_wanted(it) && it.path().is_file()).collect();
        files.sort_by_key(|entry| (entry.depth(), entry.path().to_owned()));
        files
            .into_iter()
            .for_each(|entry| self.add(&entry.path().to_string_lossy(), Location::File(entry.path().into())));
    }

    fn add_archive(&mut self, path: &Path) -> Option<()> {
        let archive =
            ZipArchive::new(BufReader::new(File::open(Some(path).filter(|path| path.is_file())?).ok()?)).ok()?;
        for (index, name) in archive.file_names().enumerate() {
            self.add(&name.ok()?, Location::Entry(self.archives.len(), index));
        }
        self.archives.push(archive);
        Some(())
    }

    /// Only files found by the search are read, whatever a class file gives as its source's name.
    pub fn read(&mut self, relative_path: &str) -> Option<String> {
        let candidates = self.by_name.get(file_name(relative_path))?;
        let is_file = |location: &Location| matches!(location, Location::File(_));
        let mut in_package = candidates.iter().filter(|(path, _)| path.ends_with(relative_path));
        // A class with no package is not the JDK's, and one with a package may be in a folder of another name.
        let found =
            in_package.find(|it| relative_path.contains('/') || is_file(&it.1) || it.0 == Path::new(relative_path));
        let outside_package =
            || candidates.iter().find(|it| is_file(&it.1) && !names::is_library(&relative_path.replace('/', ".")));
        let mut bytes = Vec::new();
        match found.or_else(outside_package)?.1 {
            Location::File(ref path) => File::open(path).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes),
            Location::Entry(archive, index) => {
                self.archives[archive].by_index(index).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes)
            }
        }
        .ok()?;
        Some(String::from_utf8_lossy_owned(bytes))
    }
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
