//! Class path wildcards, which the class library leaves to the launcher.

use std::fs;
use std::path::Path;

/// Replaces each `folder/*` by the jars in that folder. They are sorted, so that a duplicated class resolves alike
/// on every file system.
pub fn expand_wildcards(class_path: &str) -> String {
    let entries = class_path.split(':').map(|entry| jars_matching(entry).unwrap_or_else(|| entry.to_owned()));
    entries.collect::<Vec<_>>().join(":")
}

fn jars_matching(entry: &str) -> Option<String> {
    let folder = entry.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
    if Path::new(entry).exists() {
        return None;
    }
    let mut jars: Vec<String> = fs::read_dir(Path::new(".").join(folder))
        .ok()?
        .filter_map(|file| file.ok()?.file_name().into_string().ok())
        .filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'))
        .map(|name| format!("{folder}{name}"))
        .collect();
    jars.sort();
    // An empty entry would mean the current folder.
    (!jars.is_empty()).then(|| jars.join(":"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_the_jars_of_one_folder() {
        let folder = tempfile::Builder::new().prefix("größe lib").tempdir().unwrap();
        fs::create_dir(folder.path().join("empty")).unwrap();
        for name in ["b.jar", "a.JAR", "c.zip", "D.class"] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        let lib = folder.path().display();
        assert_eq!(expand_wildcards(&format!("x::{lib}/*:y")), format!("x::{lib}/a.JAR:{lib}/b.jar:y"));
        for unchanged in [format!("{lib}/empty/*"), format!("{lib}/absent/*"), format!("{lib}/*.jar")] {
            assert_eq!(expand_wildcards(&unchanged), unchanged);
        }
    }
}
