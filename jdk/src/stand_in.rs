//! A folder that tools take for a JDK, and whose `bin/java` is flatjvm.
//!
//! All else in it is a symbolic link into the real JDK. `bin/java` is a file, since some tools follow links to find the
//! home that a `java` belongs to, and so does flatjvm.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

/// The link to the real JDK, which also marks the folder as a stand-in.
const JDK_LINK: &str = "flatjvm-jdk";
const JAVA: &str = "bin/java";

/// A stand-in, and the home of the JDK behind it.
#[derive(Debug, PartialEq)]
pub struct StandIn {
    pub folder: PathBuf,
    pub jdk: PathBuf,
}

impl StandIn {
    /// The stand-in whose `bin/java` is `executable`, if there is one.
    pub fn around(executable: &Path) -> Result<Option<StandIn>> {
        let Some(folder) = executable.ancestors().nth(2).filter(|_| executable.ends_with(JAVA)) else {
            return Ok(None);
        };
        let Some(jdk) = jdk_behind(folder) else { return Ok(None) };
        let jdk = crate::home_in(&jdk).with_context(|| {
            let (folder, jdk) = (folder.display(), jdk.display());
            format!("run flatjvm --make-java-home {folder} again, because it was made from {jdk}")
        })?;
        Ok(Some(StandIn { folder: folder.into(), jdk }))
    }

    /// Creates the folder, or brings an earlier stand-in up to date. No other folder is written to.
    pub fn make(&self, executable: &Path) -> Result<()> {
        self.write(executable).with_context(|| format!("Cannot make {} a Java home", self.folder.display()))
    }

    fn write(&self, executable: &Path) -> Result<()> {
        let StandIn { folder, jdk } = self;
        fs::create_dir_all(folder)?;
        ensure!(jdk_behind(folder).is_some() || fs::read_dir(folder)?.next().is_none(), "the folder is not empty");
        let folder = folder.canonicalize()?;
        ensure!(!folder.starts_with(jdk), "it is inside the JDK");

        link_entries(jdk, &folder, "bin")?;
        symlink(jdk, folder.join(JDK_LINK))?;
        fs::create_dir_all(folder.join("bin"))?;
        link_entries(&jdk.join("bin"), &folder.join("bin"), "java")?;

        let java = folder.join(JAVA);
        if java != executable {
            // A running `java` cannot be overwritten, but it can be unlinked.
            if java.exists() {
                fs::remove_file(&java)?;
            }
            fs::hard_link(executable, &java).or_else(|_| fs::copy(executable, &java).map(drop))?;
        }
        Ok(())
    }
}

pub(crate) fn jdk_behind(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(folder.join(JDK_LINK).read_link().ok()?))
}

/// Replaces the links in `folder` by one to each entry of `original` but `except`.
fn link_entries(original: &Path, folder: &Path, except: &str) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_symlink() {
            fs::remove_file(path)?;
        }
    }
    for entry in fs::read_dir(original)? {
        let entry = entry?;
        if entry.file_name() != OsStr::new(except) {
            symlink(entry.path(), folder.join(entry.file_name()))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::install;

    #[test]
    fn a_stand_in_whose_jdk_has_gone_says_so_and_can_be_made_again() {
        let root = tempfile::tempdir().unwrap();
        let [old, new] = ["25.0.1", "25.0.2"].map(|version| install(root.path().join(version), version));
        let (folder, executable) = (old.with_file_name("home"), root.path().join("flatjvm"));
        fs::write(&executable, "machine code").unwrap();
        fs::write(old.join("bin/jrunscript"), "").unwrap();
        StandIn { folder: folder.clone(), jdk: old.clone() }.make(&executable).unwrap();
        assert_eq!(crate::home_in(&folder).unwrap(), old);

        fs::remove_dir_all(&old).unwrap();
        let java = folder.join(JAVA);
        let error = format!("{:#}", StandIn::around(&java).unwrap_err());
        assert!(error.contains("--make-java-home") && error.ends_with("25.0.1: no such folder"), "{error}");

        let remade = StandIn { folder: folder.clone(), jdk: new };
        remade.make(&java).unwrap();
        assert_eq!(StandIn::around(&java).unwrap(), Some(remade));
        assert_eq!(fs::read_to_string(java).unwrap(), "machine code");
        assert!(!folder.join("bin/jrunscript").is_symlink());
    }

    #[test]
    fn a_real_jdk_is_left_alone() {
        let root = tempfile::tempdir().unwrap();
        let jdk = install(root.path().join("jdk"), "25");
        let error = StandIn { folder: jdk.clone(), jdk: jdk.clone() }.make(Path::new("flatjvm")).unwrap_err();
        assert_eq!(error.root_cause().to_string(), "the folder is not empty");
        assert_eq!(StandIn::around(&jdk.join(JAVA)).unwrap(), None);
    }
}
