//! Paths within a store: names with `/` between them.

/// A path as definitions write it, with either slash, `.` and stray separators, in a store's form.
pub fn tidy(written: &str) -> String {
    let names: Vec<&str> = written.split(['/', '\\']).filter(|name| !matches!(*name, "" | ".")).collect();
    names.join("/")
}

/// The path of a URL or of a relative one, decoded.
pub fn url_path(url: &str) -> String {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    let path = path.split_once("://").map_or(path, |(_, rest)| rest.split_once('/').unwrap_or_default().1);
    tidy(&percent_encoding::percent_decode_str(path).decode_utf8().unwrap_or(path.into()))
}

pub fn join(folder: &str, rest: &str) -> String {
    if folder.is_empty() || rest.is_empty() { format!("{folder}{rest}") } else { format!("{folder}/{rest}") }
}

/// The folder, and the last name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The rest of `path`, if it is `folder` or lies below it.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    match path.strip_prefix(folder)? {
        rest if folder.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_read_as_people_write_them() {
        assert_eq!(tidy(r".\in\2024\"), "in/2024");
        assert_eq!(tidy("/in//a b/"), "in/a b");
        assert_eq!(tidy("."), "");
    }

    #[test]
    fn only_whole_names_are_folders() {
        assert_eq!(below("in", "in/a/b"), Some("a/b"));
        assert_eq!(below("", "in"), Some("in"));
        assert_eq!(below("in", "in"), Some(""));
        assert_eq!(below("in", "inner/a"), None);
    }
}
