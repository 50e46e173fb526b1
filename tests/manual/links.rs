//! Every link leads somewhere, and every page can be reached.

use std::collections::HashSet;
use std::fs::read_to_string;

use super::{pages, prose, root};

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let kept =
        heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_has_its_target_and_every_page_a_link() {
    let (mut broken, mut reached) =
        (Vec::new(), HashSet::from([root().join("README.md").canonicalize().unwrap()]));
    let changelog = root().join("CHANGELOG.md");
    for (path, page) in pages().into_iter().chain([(changelog.clone(), read_to_string(changelog).unwrap())]) {
        let links =
            prose(&page).flat_map(|line| line.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_part = || {
                prose(&read_to_string(&target).unwrap())
                    .any(|line| line.starts_with('#') && anchor(line) == part)
            };
            match target.canonicalize() {
                Ok(found) if part.is_empty() || has_part() => _ = reached.insert(found),
                _ => broken.push(format!("{}: {link}", path.display())),
            }
        }
    }
    let lost = pages().into_iter().filter(|(path, _)| !reached.contains(&path.canonicalize().unwrap()));
    broken.extend(lost.map(|(path, _)| format!("nothing links to {}", path.display())));
    assert!(broken.is_empty(), "{broken:#?}");
}
