//! Keeps the manual true: its tables, its examples and its links.

mod examples;
mod links;
mod tables;

use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Each page's path and text, the README's too.
fn pages() -> Vec<(PathBuf, String)> {
    let docs = root().join("docs");
    let names = gristmill_tests::factory::tree(&docs).into_keys().filter(|name| name.ends_with(".md"));
    let paths = names.map(|name| docs.join(name)).chain([root().join("README.md")]);
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Each line outside the blocks of code.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("\n```").step_by(2).flat_map(str::lines)
}
