//! Cuts a script into statements and finds their parameters, as Npgsql does: the server takes
//! only one statement with parameters at a time, and knows them only by number.

use gristmill_definitions::same_name;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Statement {
    pub text: String,
    /// For `$1`, `$2` and so on, the position among the script's parameters.
    pub parameters: Vec<usize>,
}

fn word(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
}

/// The length of the comment that `text` starts with.
fn comment(text: &str) -> Option<usize> {
    if text.starts_with("--") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    text.starts_with("/*").then(|| gristmill_sql::block_comment(text))
}

/// The length of the string, quoted name or word that `text` starts with, or else of its first character.
fn token(text: &str) -> usize {
    let until =
        |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    match text.as_bytes() {
        [b'\'', ..] => until(1, "'"),
        [b'"', ..] => until(1, "\""),
        [b'e' | b'E', b'\'', ..] => {
            let (bytes, mut at) = (text.as_bytes(), 2);
            while at < bytes.len() && (bytes[at] != b'\'' || bytes[at..].starts_with(b"''")) {
                at += if b"\\'".contains(&bytes[at]) { 2 } else { 1 };
            }
            (at + 1).min(text.len())
        }
        [b'$', ..] if text[1 + word(&text[1..]).len()..].starts_with('$') => {
            let tag = &text[..word(&text[1..]).len() + 2];
            until(tag.len(), tag)
        }
        [b':', b':', ..] => 2,
        _ => word(text).len().max(text.chars().next().map_or(0, char::len_utf8)),
    }
}

/// A parameter is `@name`, `:name` or `$position`. Comments are dropped.
pub(super) fn split(mut script: &str, names: &[&str]) -> Vec<Statement> {
    let (mut statements, mut current, mut depth) = (Vec::new(), Statement::default(), 0);
    while !script.is_empty() {
        let mut length = comment(script).unwrap_or_else(|| token(script));
        let name = word(script.get(1..).unwrap_or_default());
        let parameter = match &script[..length] {
            "@" | ":" if !name.is_empty() => names.iter().position(|known| same_name(known, name)),
            "$" => name
                .parse::<usize>()
                .ok()
                .and_then(|number| number.checked_sub(1))
                .filter(|&index| index < names.len()),
            _ => None,
        };
        match (&script[..length], parameter) {
            (_, Some(index)) => {
                let number = current.parameters.iter().position(|&used| used == index).unwrap_or_else(|| {
                    current.parameters.push(index);
                    current.parameters.len() - 1
                });
                current.text.push_str(&format!("${}", number + 1));
                length += name.len();
            }
            (";", _) if depth == 0 => statements.push(std::mem::take(&mut current)),
            _ if comment(script).is_some() => current.text.push(' '),
            (text, _) => {
                depth += i32::from(text == "(") - i32::from(text == ")");
                current.text.push_str(text);
            }
        }
        script = &script[length..];
    }
    statements.into_iter().chain([current]).filter(|statement| !statement.text.trim().is_empty()).collect()
}

#[test]
fn only_what_is_outside_quotes_and_comments_counts() {
    let quoted = r#"select ';@a''', E'\';@a''', ";@a", $x$;@a$x$, é::a, @ -1"#;
    let found = split(&format!("{quoted}; -- ;\n/* /* ; */ */;set @B, :a, $2 + @b"), &["a", "b"]);
    let expected = [(quoted, vec![]), ("set $1, $2, $1 + $1", vec![1, 0])];
    assert_eq!(found, expected.map(|(text, parameters)| Statement { text: text.to_owned(), parameters }));
}
