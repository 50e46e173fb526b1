//! The quotes and the comments of SQL.

/// What lies between the mark that `text` starts with and `close`, which stands for itself when
/// doubled, and what follows it.
pub fn unquote<'a>(text: &'a str, close: &str) -> Option<(String, &'a str)> {
    // A doubled mark closes nothing.
    let mut end = text[1..].find(close)? + 1;
    while let Some(rest) = text[end + 1..].strip_prefix(close) {
        end += 2 + rest.find(close)?;
    }
    Some((text[1..end].replace(&close.repeat(2), close), &text[end + 1..]))
}

/// The letters, digits and underscores that `text` starts with.
pub fn word(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
}

/// The length of the `/*` comment that `text` starts with. Such comments nest.
pub fn block_comment(text: &str) -> usize {
    let (bytes, mut depth, mut at) = (text.as_bytes(), 1, 2);
    while depth > 0 && at < bytes.len() {
        let change = i32::from(bytes[at..].starts_with(b"/*")) - i32::from(bytes[at..].starts_with(b"*/"));
        (depth, at) = (depth + change, at + if change == 0 { 1 } else { 2 });
    }
    at
}

/// Whose quotes and comments a text has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lexicon {
    /// What most databases agree on.
    Standard,
    /// A backslash escapes, `#` starts a comment, and `--` does so only before a space.
    MySql,
}

impl Lexicon {
    fn starts_comment(self, text: &str) -> bool {
        let is_spaced = |rest: &str| rest.chars().next().is_none_or(char::is_whitespace);
        let is_dashes = text.strip_prefix("--").is_some_and(|rest| self == Self::Standard || is_spaced(rest));
        is_dashes || text.starts_with("/*") || (self == Self::MySql && text.starts_with('#'))
    }

    /// The comments, strings, quoted names, variables and words of a text, and each other character.
    pub fn tokens(self, mut rest: &str) -> impl Iterator<Item = &str> {
        std::iter::from_fn(move || {
            let bytes = rest.as_bytes();
            let until = |from: usize, end: &str| {
                rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
            };
            let length = match *bytes.first()? {
                b'/' if self.starts_comment(rest) => until(2, "*/"),
                _ if self.starts_comment(rest) => until(1, "\n"),
                b'`' => until(1, "`"),
                mark @ (b'\'' | b'"') => {
                    let mut at = 1;
                    while at < bytes.len() && bytes[at] != mark {
                        at += if bytes[at] == b'\\' && self == Self::MySql { 2 } else { 1 };
                    }
                    (at + 1).min(bytes.len())
                }
                b'@' => {
                    let name = rest.trim_start_matches('@');
                    rest.len() - name.len() + word(name).len()
                }
                _ => word(rest).len().max(rest.chars().next()?.len_utf8()),
            };
            let token;
            (token, rest) = rest.split_at(length);
            Some(token)
        })
    }

    /// Its tokens, without comments and spaces.
    pub fn code(self, text: &str) -> impl Iterator<Item = &str> {
        self.tokens(text).filter(move |token| !self.starts_comment(token) && !token.trim().is_empty())
    }
}

#[test]
fn only_what_is_outside_quotes_and_comments_is_code() {
    let code = |lexicon: Lexicon, text| lexicon.code(text).collect::<Vec<_>>().join(" ");
    let text = "@a+@@b 1--1\n`;` /* ; */ #é\n'\\';' -- ;";
    assert_eq!(code(Lexicon::MySql, text), "@a + @@b 1 - - 1 `;` '\\';'");
    assert_eq!(code(Lexicon::Standard, text), "@a + @@b 1 `;` # é '\\' ; ' -- ;");
}

#[test]
fn a_quote_ends_at_the_first_mark_that_is_not_doubled() {
    assert_eq!(unquote("[a]]]]b]]];[c]", "]"), Some(("a]]b]".to_owned(), ";[c]")));
    assert_eq!([unquote("''x", "'"), unquote("[a]]", "]")], [Some((String::new(), "x")), None]);
}
