//! Java's regular expressions.

use fancy_regex::{Captures, Regex};

use crate::Result;

/// Java's are for ASCII only.
const CLASSES: [(char, &str); 5] = [
    ('d', "0-9"),
    ('w', "a-zA-Z0-9_"),
    ('s', r" \t\n\x0B\f\r"),
    ('h', r"\t\p{Zs}"),
    ('v', r"\n\x0B\f\r\x85\u{2028}\u{2029}"),
];
const POSIX: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl",
    "XDigit", "Space",
];

pub(crate) fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(&translated(pattern))
        .map_err(|cause| format!("'{pattern}' is no regular expression: {cause}."))
}

/// Spells what Java means where the library would mean something else.
fn translated(pattern: &str) -> String {
    let (mut out, mut rest, mut classes) = (String::new(), pattern, 0usize);
    let has_flag = |flag: char| {
        pattern
            .split("(?")
            .skip(1)
            .any(|group| group.chars().take_while(char::is_ascii_alphabetic).any(|own| own == flag))
    };
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match next {
            '\\' => rest = escape(rest, &mut out),
            '.' if classes == 0 && !has_flag('s') => out.push_str(r"[^\n\r\x85\u{2028}\u{2029}]"),
            _ => {
                classes = (classes + usize::from(next == '[')).saturating_sub(usize::from(next == ']'));
                out.push(next);
            }
        }
    }
    out
}

/// Writes the escape whose backslash came before `rest`, and gives what follows it.
fn escape<'a>(rest: &'a str, out: &mut String) -> &'a str {
    let Some(next) = rest.chars().next() else {
        out.push('\\');
        return rest;
    };
    let (after, not) = (&rest[next.len_utf8()..], if next.is_uppercase() { "^" } else { "" });
    let property =
        after.strip_prefix('{').and_then(|own| own.split_once('}')).filter(|_| "pP".contains(next));
    if let Some((_, class)) = CLASSES.iter().find(|(letter, _)| *letter == next.to_ascii_lowercase()) {
        out.push_str(&format!("[{not}{class}]"));
    } else if let Some((name, after)) = property.filter(|(name, _)| POSIX.contains(name)) {
        out.push_str(&format!("[{not}[:{}:]]", name.to_lowercase()));
        return after;
    } else if next == 'Q' {
        let (text, after) = after.split_once("\\E").unwrap_or((after, ""));
        out.push_str(&fancy_regex::escape(text));
        return after;
    } else if next.is_ascii_alphanumeric() {
        out.extend(['\\', next]);
    } else {
        out.push_str(&format!("\\x{{{:X}}}", u32::from(next)));
    }
    after
}

/// Appends a replacement, with its `$1`, `${name}` and backslashes.
pub(crate) fn expand(found: &Captures<str>, mut replacement: &str, out: &mut String) -> Result<()> {
    while let Some(at) = replacement.find(['\\', '$']) {
        out.push_str(&replacement[..at]);
        let (is_group, rest) = (replacement[at..].starts_with('$'), &replacement[at + 1..]);
        let named = rest.strip_prefix('{').and_then(|own| own.split_once('}'));
        let numbered =
            |length| Some((rest.get(..length)?.parse().ok().filter(|&group| group < found.len())?, length));
        replacement = match (rest.chars().next(), named, numbered(2).or(numbered(1))) {
            (Some(next), ..) if !is_group => {
                out.push(next);
                &rest[next.len_utf8()..]
            }
            (_, Some((name, after)), _) => {
                out.extend(found.name(name).map(|own| own.as_str()));
                after
            }
            (_, _, Some((group, length))) => {
                out.extend(found.get(group).map(|own| own.as_str()));
                &rest[length..]
            }
            _ => return Err(r"A replacement has a $ that names no group, or ends in a backslash. Write `\$` for a dollar sign.".into()),
        };
    }
    out.push_str(replacement);
    Ok(())
}
