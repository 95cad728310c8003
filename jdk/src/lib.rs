//! Finds the JDK whose class library the VM boots.

mod stand_in;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, anyhow, bail, ensure};

pub use crate::stand_in::StandIn;

/// Looks up an environment variable. Tests pass their own.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

const FEATURE_RELEASE: &str = "25";

/// Folders that hold one JDK in each subfolder.
const SYSTEM_FOLDERS: [&str; 5] = ["/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java", "/opt/java", "/opt"];
const USER_FOLDERS: [&str; 5] =
    [".sdkman/candidates/java", ".jdks", ".gradle/jdks", ".asdf/installs/java", ".local/share/mise/installs/java"];

const ADVICE: &str = "\
flatjvm runs on the class library of JDK 25. Install it in one of these ways:
    sudo apt install openjdk-25-jdk-headless      (Debian 13, Ubuntu)
    sudo dnf install java-25-openjdk-devel        (Fedora, RHEL)
    conda install -c conda-forge openjdk=25
    unpack https://adoptium.net/temurin/releases/?version=25
If it is in an unusual place, name its folder with --jdk or JAVA_HOME.";

/// The home of the JDK that `--jdk` chose, or else of the first JDK 25 found.
pub fn find(chosen: Option<&Path>, environment: Environment) -> Result<PathBuf> {
    match chosen {
        Some(folder) => home_in(folder).map_err(|cause| anyhow!("--jdk {}: {cause}\n{ADVICE}", folder.display())),
        None => search(candidates(environment), environment("JAVA_HOME").map(PathBuf::from)),
    }
}

/// Lazy, because the first one usually serves and start-up time counts.
fn candidates(environment: Environment) -> impl Iterator<Item = PathBuf> {
    let variable = move |name| environment(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let path: Vec<PathBuf> = env::split_paths(&environment("PATH").unwrap_or_default()).collect();
    let on_path =
        path.into_iter().filter_map(|bin| Some(bin.join("java").canonicalize().ok()?.ancestors().nth(2)?.into()));
    let user = variable("HOME");
    let cache = variable("XDG_CACHE_HOME").or(user.as_ref().map(|user| user.join(".cache")));
    let user_folders = user.into_iter().flat_map(|user| USER_FOLDERS.map(|folder| user.join(folder)));
    let installed = SYSTEM_FOLDERS.map(PathBuf::from).into_iter().chain(user_folders).flat_map(subfolders);
    (variable("JAVA_HOME").into_iter())
        .chain(on_path)
        .chain(variable("CONDA_PREFIX"))
        .chain(installed)
        .chain(cache.map(|cache| cache.join("flatjvm/jdk-25")))
}

fn subfolders(folder: PathBuf) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn search(candidates: impl Iterator<Item = PathBuf>, java_home: Option<PathBuf>) -> Result<PathBuf> {
    let mut passed_over = Vec::new();
    for folder in candidates {
        match home_in(&folder) {
            Ok(home) => return Ok(home),
            // Most candidates are guesses. Only those that the user may have counted on are worth a line.
            Err(cause) if version(&folder).is_some() || java_home.as_ref() == Some(&folder) => {
                let line = format!("Passed over {}: {cause}\n", folder.canonicalize().unwrap_or(folder).display());
                if !passed_over.contains(&line) {
                    passed_over.push(line);
                }
            }
            Err(_) => {}
        }
    }
    bail!("no JDK {FEATURE_RELEASE} found\n{}{ADVICE}", passed_over.concat())
}

/// `folder` is a JDK's home, a stand-in for one, or a conda prefix with a JDK inside.
fn home_in(folder: &Path) -> Result<PathBuf> {
    let folder = &stand_in::jdk_behind(folder).unwrap_or(folder.into());
    ensure!(folder.is_dir(), "no such folder");
    let (home, version) = [folder.to_owned(), folder.join("lib/jvm")]
        .into_iter()
        .find_map(|home| version(&home).map(|version| (home, version)))
        .ok_or(anyhow!("not a JDK, since it has no `release` file with a version"))?;
    let feature_release = version.split(|letter: char| !letter.is_ascii_digit()).next();
    ensure!(feature_release == Some(FEATURE_RELEASE), "it is JDK {version}");
    for part in ["lib/modules", "lib/libjava.so"] {
        ensure!(home.join(part).is_file(), "{part} is missing");
    }
    Ok(home.canonicalize()?)
}

fn version(home: &Path) -> Option<String> {
    let release = fs::read_to_string(home.join("release")).ok()?;
    Some(release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="))?.trim_matches('"').to_owned())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    pub fn install(home: PathBuf, version: &str) -> PathBuf {
        for file in ["bin/java", "lib/modules", "lib/libjava.so"].map(|file| home.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        fs::write(home.join("release"), format!("OS_NAME=\"Linux\"\r\nJAVA_VERSION=\"{version}\"\r\n")).unwrap();
        home.canonicalize().unwrap()
    }

    #[test]
    fn java_home_comes_before_path_unless_it_is_another_version() {
        let root = tempfile::tempdir().unwrap();
        let [old, named, linked] = [("old", "17.0.2"), ("my jdk", "25"), ("linked", "25.0.3")]
            .map(|(name, version)| install(root.path().join(name), version));
        symlink(linked.join("bin/java"), root.path().join("java")).unwrap();
        let found_with = |java_home: &Path| {
            let environment = |name: &str| match name {
                "JAVA_HOME" => Some(java_home.into()),
                "PATH" => env::join_paths([&old.join("bin"), root.path()]).ok(),
                _ => None,
            };
            find(None, &environment).unwrap()
        };
        assert_eq!(found_with(&named), named);
        assert_eq!(found_with(&old), linked);
    }

    #[test]
    fn the_cache_may_hold_a_conda_prefix() {
        let user = tempfile::tempdir().unwrap();
        let home = install(user.path().join(".cache/flatjvm/jdk-25/lib/jvm"), "25.0.2");
        let environment = |name: &str| (name == "HOME").then(|| user.path().into());
        let own = candidates(&environment).filter(|folder| folder.starts_with(user.path()));
        assert_eq!(search(own, None).unwrap(), home);
    }

    #[test]
    fn a_failed_search_says_what_it_saw_and_what_to_install() {
        let root = tempfile::tempdir().unwrap();
        let other = install(root.path().join("other"), "250");
        let damaged = install(root.path().join("damaged"), "25-ea");
        fs::remove_file(damaged.join("lib/modules")).unwrap();
        let [java_home, guess] = ["typo", "guess"].map(|name| root.path().join(name));
        let folders = [&java_home, &other, &other, &guess, &damaged].into_iter().cloned();
        assert_eq!(
            search(folders, Some(java_home.clone())).unwrap_err().to_string(),
            format!(
                "no JDK 25 found\nPassed over {}: no such folder\nPassed over {}: it is JDK 250\n\
                 Passed over {}: lib/modules is missing\n{ADVICE}",
                java_home.display(),
                other.display(),
                damaged.display()
            )
        );
    }
}
