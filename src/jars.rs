//! Reads class files from jars and folders, and writes the API's jar.

use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

/// A multi-release jar's other versions of a class are left out, and so are module descriptors.
fn is_class(file_name: &str) -> bool {
    file_name.ends_with(".class") && !file_name.ends_with("module-info.class") && !file_name.starts_with("META-INF/")
}

/// Gives `visit` the name and contents of each class file in a jar or under a folder.
pub fn for_each_class(path: &Path, visit: &mut dyn FnMut(&str, Vec<u8>)) -> Result<()> {
    let result = if path.is_dir() { read_folder(path, visit) } else { read_jar(path, visit) };
    result.with_context(|| format!("Cannot read {}", path.display()))
}

fn read_folder(folder: &Path, visit: &mut dyn FnMut(&str, Vec<u8>)) -> Result<()> {
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if is_class(&path.strip_prefix(folder)?.to_string_lossy()) && path.is_file() {
            visit(&path.to_string_lossy(), fs::read(&path)?);
        }
    }
    Ok(())
}

fn read_jar(path: &Path, visit: &mut dyn FnMut(&str, Vec<u8>)) -> Result<()> {
    let mut jar = ZipArchive::new(BufReader::new(File::open(path)?)).context("it is neither a jar nor a folder")?;
    for index in 0..jar.len() {
        let mut entry = jar.by_index(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if is_class(&name) {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            visit(&name, bytes);
        }
    }
    Ok(())
}

pub fn write_api(path: &Path) -> Result<()> {
    let write = || -> Result<()> {
        let mut jar = ZipWriter::new(File::create(path)?);
        jar.start_file("META-INF/MANIFEST.MF", SimpleFileOptions::default())?;
        jar.write_all(b"Manifest-Version: 1.0\r\nAutomatic-Module-Name: flatjvm\r\n")?;
        for (name, bytes) in vm::API_CLASSES {
            jar.start_file(format!("{name}.class"), SimpleFileOptions::default())?;
            jar.write_all(bytes)?;
        }
        Ok(jar.finish().map(drop)?)
    };
    write().with_context(|| format!("Cannot write {}", path.display()))
}
