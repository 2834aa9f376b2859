//! Copies the README and the guides to `OUT_DIR`, with their links to files turned into links that work in
//! rustdoc. `src/guide.rs` includes the copies.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub fn prepare() -> Result<(), Box<dyn Error>> {
    let mut pages = Vec::from(["README.md", "CHANGELOG.md", "traces/README.md"].map(PathBuf::from));
    for entry in fs::read_dir("docs")? {
        pages.extend(Some(entry?.path()).filter(|path| path.extension() == Some("md".as_ref())));
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    println!("cargo::rerun-if-changed=docs");
    for page in pages {
        println!("cargo::rerun-if-changed={}", page.display());
        let folder = page.parent().unwrap_or(Path::new(""));
        let text = fs::read_to_string(&page)?;
        // Every second part is a block of code.
        let parts = text
            .split("```")
            .enumerate()
            .map(|(number, part)| match number % 2 {
                0 => relink(part, folder),
                _ => Ok(part.to_owned()),
            });
        let copy = out.join(module_of(&page)).with_extension("md");
        fs::write(copy, parts.collect::<Result<Vec<_>, _>>()?.join("```"))?;
    }
    Ok(())
}

/// The name of a page's module.
fn module_of(page: &Path) -> String {
    let stem = page.file_stem().unwrap_or_default().to_string_lossy();
    match page.ends_with("traces/README.md") {
        true => "traces".into(),
        false => stem.to_lowercase().replace('-', "_"),
    }
}

/// Rewrites each `[label](target)` of a page that lies in `folder`.
fn relink(mut text: &str, folder: &Path) -> Result<String, Box<dyn Error>> {
    let mut result = String::new();
    while let Some((before, after)) = text.split_once("](")
        && let Some((target, rest)) = after.split_once(')')
        && let Some((before, label)) = before.rsplit_once('[')
    {
        let (file, section) = target.split_at(target.find('#').unwrap_or(target.len()));
        let link = if file.is_empty() || file.contains("://") {
            format!("[{label}]({target})")
        } else if file.ends_with(".md") {
            let module = module_of(&folder.join(file));
            format!("[{label}](mod@crate::guide::{module}{section})")
        } else if file.ends_with(".svg") {
            let picture = fs::read(folder.join(file))?;
            let escaped = String::from_iter(picture.iter().map(|byte| format!("%{byte:02x}")));
            format!("[{label}](data:image/svg+xml,{escaped})")
        } else {
            // Rustdoc has no page for an example's source.
            format!("`{}`", label.trim_matches('`'))
        };
        result.extend([before, &link]);
        text = rest;
    }
    Ok(result + text)
}
