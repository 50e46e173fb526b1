//! JSON as Data Factory's `json()` takes it: with single quotes, and with names that have none.

/// The text with double quotes around each string and each bare name.
pub(super) fn with_double_quotes(text: &str) -> String {
    let (mut strict, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').unwrap_or(rest.len());
        let (token, after) = rest.split_at(word.max(first.len_utf8()));
        rest = after;
        match first {
            '"' | '\'' => rest = string(first, after, &mut strict),
            _ if word > 0 && after.trim_start().starts_with(':') => strict.extend(["\"", token, "\""]),
            _ => strict.push_str(token),
        }
    }
    strict
}

/// Adds the string that ends at the next `quote`, and gives what follows it.
fn string<'a>(quote: char, text: &'a str, strict: &mut String) -> &'a str {
    let mut characters = text.chars();
    strict.push('"');
    while let Some(next) = characters.next() {
        match next {
            _ if next == quote => {
                strict.push('"');
                break;
            }
            '"' => strict.push_str("\\\""),
            '\\' => match characters.next() {
                Some('\'') => strict.push('\''),
                other => strict.extend(['\\'].into_iter().chain(other)),
            },
            '\n' | '\r' | '\t' => strict.extend(next.escape_default()),
            _ => strict.push(next),
        }
    }
    characters.as_str()
}
