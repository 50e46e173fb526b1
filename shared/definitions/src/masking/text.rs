//! Finds the credentials within a text: a URL, a form, a connection string, lines of headers, a
//! statement, XML, or JSON that does not parse. It reads the text once.

use std::ops::Range;

use super::names::{is_credential, is_credential_header};

/// A `key` or a `code` that is this long was hardly typed by a person.
const GENERATED: usize = 16;
/// Hosts at which the path is all that a caller needs, and how such a path starts.
const WEBHOOKS: [(&str, &str); 5] = [
    ("hooks.slack.com", "/"),
    (".webhook.office.com", "/"),
    ("outlook.office.com", "/webhook/"),
    ("discord.com", "/api/webhooks/"),
    ("api.telegram.org", "/bot"),
];

pub(super) struct Found<'a> {
    pub name: &'a str,
    pub place: Range<usize>,
    /// It may be an ordinary word, so it is not looked for in other texts.
    pub is_doubtful: bool,
}

struct Scanner<'a> {
    text: &'a str,
    is_headers: bool,
    /// There a `'` starts or ends a literal, and quotes no value.
    is_expression: bool,
    /// Where the text first has a space, a `'`, a `"` and a `?`.
    first: [usize; 4],
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.[]%".contains(&byte)
}

/// `is_headers` says that the text is a request's headers.
pub(super) fn credentials(text: &str, is_headers: bool) -> Vec<Found<'_>> {
    if !text.contains(['=', ':', '\'', '<', ' ']) {
        return Vec::new();
    }
    let scanner = Scanner {
        text,
        is_headers,
        is_expression: text.starts_with('@') && !text.starts_with("@{"),
        first: [' ', '\'', '"', '?'].map(|sign| text.find(sign).unwrap_or(usize::MAX)),
    };
    let (bytes, mut at, mut all) = (text.as_bytes(), 0, Vec::new());
    while let Some(skipped) = bytes[at..].iter().position(|byte| is_in_name(*byte)) {
        let start = at + skipped;
        at = start + bytes[start..].iter().take_while(|byte| is_in_name(**byte)).count();
        if let Some(place) = scanner.value_of(start..at).filter(|place| !place.is_empty()) {
            let name = &text[start..at];
            let is_doubtful = name.eq_ignore_ascii_case("code") && place.len() < GENERATED;
            at = place.end;
            if !scanner.is_placeholder(&text[place.clone()]) {
                all.push(Found { name, place, is_doubtful });
            }
        }
    }
    all
}

impl Scanner<'_> {
    /// Where `rest`, which is an end of the text, starts.
    fn start_of(&self, rest: &str) -> usize {
        self.text.len() - rest.len()
    }

    /// The start of `rest`, up to the first of `ends`.
    fn until(&self, rest: &str, ends: impl Fn(char) -> bool) -> Range<usize> {
        let start = self.start_of(rest);
        start..start + rest[..rest.find(ends).unwrap_or(rest.len())].trim_end().len()
    }

    /// Whether it only says where the value will come from.
    fn is_placeholder(&self, value: &str) -> bool {
        let is_rule = value.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).is_some_and(|name| {
            self.first[3] != usize::MAX && name.chars().all(|letter| letter.is_ascii_alphabetic())
        });
        is_rule || value.starts_with("@{") || (self.is_expression && value.starts_with('\''))
    }

    /// The credential that this name or word introduces.
    fn value_of(&self, place: Range<usize>) -> Option<Range<usize>> {
        let (before, name, rest) =
            (&self.text[..place.start], &self.text[place.clone()], &self.text[place.end..]);
        if let Some(address) = rest.strip_prefix("://") {
            return self.in_address(name, address);
        }
        let prefix = before.strip_suffix(':').map(|tag| tag.trim_end_matches(char::is_alphanumeric));
        if prefix.unwrap_or(before).ends_with('<')
            && is_credential(name)
            && let Some(content) = self.element(rest)
        {
            return Some(content);
        }
        let quote = ["\\\"", "\"", "'"].into_iter().find(|q| before.ends_with(q) && rest.starts_with(q));
        let after = &rest[quote.map_or(0, str::len)..];
        match after.trim_start_matches([' ', '\t']).split_at_checked(1)? {
            (":", value) => {
                self.after_colon(&before[..before.len() - quote.map_or(0, str::len)], name, value)
            }
            ("=", value) => self.after_equals(before, name, value, after.starts_with('=')),
            _ if quote.is_some() && before.ends_with("; name=\"") && is_credential(name) => {
                let part = after.strip_prefix("\r\n\r\n").or(after.strip_prefix("\n\n"))?;
                Some(self.until(part, |sign| sign == '\n'))
            }
            _ => self.after_word(before, name, rest.strip_prefix(' ')?),
        }
    }

    /// A URL's password, or a webhook's path.
    fn in_address(&self, scheme: &str, rest: &str) -> Option<Range<usize>> {
        let is_end = |sign: char| sign.is_whitespace() || "\"<>".contains(sign);
        let authority = self.until(rest, |sign| is_end(sign) || "/?#".contains(sign));
        let (start, written) = (authority.start, &self.text[authority.clone()]);
        if let Some((at, _)) = written.rmatch_indices('@').find(|(at, _)| !written[*at..].starts_with("@{")) {
            return match written[..at].find(':') {
                Some(colon) => Some(start + colon + 1..start + at),
                // Other schemes have a container or a user there, and HTTP a token.
                None => scheme.to_ascii_lowercase().starts_with("http").then_some(start..start + at),
            };
        }
        let host = written.to_ascii_lowercase();
        let (_, opening) = WEBHOOKS.iter().find(|(own, _)| host.ends_with(own))?;
        Some(
            self.until(self.text[authority.end..].strip_prefix(opening)?, |sign| {
                is_end(sign) || sign == '\''
            }),
        )
    }

    /// The text of the XML element whose name ends before `rest`.
    fn element(&self, rest: &str) -> Option<Range<usize>> {
        let content = rest[rest.find(['<', '>'])?..].strip_prefix('>')?;
        if let Some(data) = content.strip_prefix("<![CDATA[") {
            return Some(self.start_of(data)..self.start_of(data) + data.find("]]>").unwrap_or(data.len()));
        }
        content[content.find('<')?..].starts_with("</").then(|| self.until(content, |sign| sign == '<'))
    }

    /// What stands within the quotes at the start of `rest`. A text that was cut may lack the second.
    fn quoted(&self, rest: &str, has_escapes: bool) -> Option<Range<usize>> {
        let rest = rest.strip_prefix(['N', 'E']).unwrap_or(rest);
        let single = if self.is_expression { "''" } else { "'" };
        let quote = ["\\\"", "\"", single].into_iter().find(|quote| rest.starts_with(quote))?;
        let start = self.start_of(rest) + quote.len();
        let (bytes, quote, mut at) = (self.text.as_bytes(), quote.as_bytes(), start);
        while at < bytes.len() {
            at += match bytes[at..].strip_prefix(quote) {
                Some(after) if after.starts_with(quote) => 2 * quote.len(),
                Some(_) => break,
                None => 1 + usize::from(has_escapes && bytes[at] == b'\\'),
            };
        }
        Some(start..at.min(bytes.len()))
    }

    /// A member of an object, or a header.
    fn after_colon(&self, before: &str, name: &str, rest: &str) -> Option<Range<usize>> {
        let (lead, value) = (before.trim_end_matches([' ', '\t']), rest.trim_start_matches([' ', '\t']));
        let starts_a_line = lead.is_empty() || lead.ends_with(['\n', '\r']);
        let is_named = || if self.is_headers { is_credential_header(name) } else { is_credential(name) };
        let enclosing = lead.chars().next_back().filter(|sign| "'\"".contains(*sign));
        if !(starts_a_line || enclosing.is_some() || lead.ends_with(['{', ','])) || !is_named() {
            return None;
        }
        let whole = self.quoted(value, true).filter(|_| enclosing.is_none());
        whole.or_else(|| match lead.ends_with(['{', ',']) {
            true => Some(self.until(value, |sign| !sign.is_ascii_digit())),
            false if value.starts_with(['{', '[']) && !self.is_headers => None,
            false => Some(self.until(value, |sign| {
                sign == '\n' || Some(sign) == enclosing || (self.is_expression && sign == '\'')
            })),
        })
    }

    /// A part of a query, a form or a connection string, or an assignment in a statement.
    fn after_equals(&self, before: &str, name: &str, rest: &str, is_tight: bool) -> Option<Range<usize>> {
        let (at, name) = (before.len(), name.trim_end_matches("%5D"));
        // Within prose or quotes, these end a value too.
        let is_end = |sign: char| {
            sign == '\n'
                || [' ', '\'', '"'].into_iter().zip(self.first).any(|(end, first)| sign == end && first < at)
        };
        if before.ends_with(['?', '&']) || before.ends_with("&amp;") {
            let is_among = |names: &[&str]| names.iter().any(|own| own.eq_ignore_ascii_case(name));
            let is_certain = is_credential(name)
                || name.to_ascii_lowercase().ends_with("signature")
                || (is_among(&["code"]) && self.first[3] < at);
            let value = (is_certain || is_among(&["code", "key", "appid"]))
                .then(|| self.until(rest, |sign| sign == '&' || is_end(sign)))?;
            return (is_certain || value.len() >= GENERATED).then_some(value);
        }
        // In a connection string, a name may have spaces.
        let lead = before.trim_end_matches(|sign: char| sign == ' ' || sign.is_ascii_alphabetic());
        let is_setting = lead.ends_with(';') && before[lead.len()..].split_whitespace().count() < 3;
        if !(is_credential(name) || is_setting && is_credential(&format!("{}{name}", &before[lead.len()..])))
        {
            return None;
        }
        let value = rest.trim_start_matches(' ');
        if let Some(quoted) = self.quoted(value, false) {
            return Some(quoted);
        }
        if is_setting {
            let inner = value.strip_prefix('{').map(|inner| self.until(inner, |sign| sign == '}'));
            return inner.or(Some(self.until(value, |sign| sign == ';' || (sign != ' ' && is_end(sign)))));
        }
        // A statement compares columns, and takes parameters.
        let is_code = !before.is_empty()
            && (name.contains('.')
                || value.starts_with(['@', '$', '?', ':', '=', '('])
                || before.ends_with('@'));
        if !is_tight || value.len() < rest.len() || is_code {
            return None;
        }
        // The text may be a form or a connection string, so a value ends where another name starts.
        let starts_a_name = |after: &str| {
            let name = |sign: char| sign == ' ' || u8::try_from(sign).is_ok_and(is_in_name);
            after.trim_start().is_empty() || after.trim_start_matches(name).starts_with('=')
        };
        let mut signs = value.char_indices();
        let end = signs
            .find(|&(at, sign)| is_end(sign) || ("&;".contains(sign) && starts_a_name(&value[at + 1..])));
        Some(self.start_of(value)..self.start_of(value) + end.map_or(value.len(), |(at, _)| at))
    }

    /// `Bearer TOKEN`, and SQL's `PASSWORD 'text'` and `IDENTIFIED BY 'text'`.
    fn after_word(&self, before: &str, word: &str, rest: &str) -> Option<Range<usize>> {
        if word.eq_ignore_ascii_case("bearer") {
            let token = self.until(rest, |sign| !sign.is_ascii_alphanumeric() && !"-._~+/=".contains(sign));
            let has_digits = self.text[token.clone()].contains(|sign: char| sign.is_ascii_digit());
            return (has_digits && token.len() >= GENERATED).then_some(token);
        }
        let follows = |earlier: &str| {
            let start = before.len().checked_sub(earlier.len()).and_then(|at| before.get(at..));
            start.is_some_and(|own| own.eq_ignore_ascii_case(earlier))
        };
        let is_named = (word.eq_ignore_ascii_case("password") && follows(" "))
            || (word.eq_ignore_ascii_case("by") && follows("identified "));
        is_named.then(|| self.quoted(rest, false))?
    }
}
