//! Masks known secrets wherever a text echoes them: in any letter case, and escaped as in a URL,
//! a form, JSON or HTML.

use std::ops::Range;

use serde_json::Value;

use super::{MASK, hide_credentials};

/// Masking anything shorter would garble messages and hide nothing.
const SHORTEST_SECRET: usize = 3;
/// So much of a secret's start counts as the secret, where a message ends with it.
const SHORTEST_START: usize = 8;
const ENTITIES: [(&str, char); 8] = [
    ("&amp;", '&'),
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&quot;", '"'),
    ("&apos;", '\''),
    ("&#39;", '\''),
    ("&#x27;", '\''),
    ("&#43;", '+'),
];

/// It has no `Debug`, since it holds secrets.
pub struct Redactor {
    /// Sorted, since a secure output can bring a million.
    spellings: Vec<Vec<u8>>,
}

/// The byte and the length of `%41`, or of `%2541`, which was encoded twice.
fn percent_encoded(text: &str) -> Option<(u8, usize)> {
    let byte = |at: usize| {
        let digits = text.get(at..at + 2).filter(|own| own.bytes().all(|own| own.is_ascii_hexdigit()))?;
        Some((u8::from_str_radix(digits, 16).ok()?, at + 2))
    };
    let once = text.starts_with('%').then(|| byte(1))??;
    Some(byte(3).filter(|_| once.0 == b'%').unwrap_or(once))
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn unescape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    match text.as_bytes() {
        [b'%', ..] => {
            let (mut bytes, mut length) = (Vec::new(), 0);
            while bytes.len() < 4 {
                let (byte, taken) = percent_encoded(&text[length..])?;
                bytes.push(byte);
                length += taken;
                if let Ok(decoded) = std::str::from_utf8(&bytes) {
                    return Some((decoded.chars().next()?, length));
                }
            }
            None
        }
        [b'\\', b'u', ..] => {
            let decoded = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
            Some((decoded, 6 * decoded.len_utf16()))
        }
        [b'\\', b'n', ..] => Some(('\n', 2)),
        [b'\\', sign @ (b'"' | b'\'' | b'\\' | b'/'), ..] => Some((char::from(*sign), 2)),
        [b'&', ..] => {
            ENTITIES.iter().find(|(own, _)| text.starts_with(own)).map(|(own, sign)| (*sign, own.len()))
        }
        _ => None,
    }
}

/// Whether [`fold`] would do more than lower its letters.
fn needs_folding(text: &str) -> bool {
    text.bytes().any(|byte| !byte.is_ascii() || b"%\\&+".contains(&byte))
}

/// `text` in one letter case, and the part of `text` that each byte comes from.
fn fold(text: &str, unescapes: bool) -> (Vec<u8>, Vec<Range<usize>>) {
    let (mut folded, mut origins, mut at) = (String::new(), Vec::new(), 0);
    while let Some(plain) = text[at..].chars().next() {
        let (sign, length) = unescape(&text[at..]).filter(|_| unescapes).unwrap_or((plain, plain.len_utf8()));
        // A form writes a space as a plus.
        let sign = if sign == '+' { ' ' } else { sign };
        folded.extend(sign.to_uppercase().flat_map(char::to_lowercase));
        origins.resize(folded.len(), at..at + length);
        at += length;
    }
    (folded.into_bytes(), origins)
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Self {
        let mut spellings = Vec::new();
        for secret in secrets.into_iter().map(|secret| secret.trim()).filter(|own| !MASK.contains(own)) {
            spellings.push(secret.to_ascii_lowercase().into_bytes());
            if needs_folding(secret) {
                // One that was found in a URL is escaped already.
                spellings.extend([false, true].map(|unescapes| fold(secret, unescapes).0));
            }
        }
        spellings.retain(|spelling| spelling.len() >= SHORTEST_SECRET);
        spellings.sort_unstable();
        spellings.dedup();
        Self { spellings }
    }

    /// The length of the longest spelling with which `text` starts.
    fn longest(&self, mut text: &[u8]) -> Option<usize> {
        while text.len() >= SHORTEST_SECRET {
            let below = self.spellings.partition_point(|spelling| spelling.as_slice() <= text);
            let nearest = &self.spellings[below.checked_sub(1)?];
            let shared = nearest.iter().zip(text).take_while(|(left, right)| left == right).count();
            if shared == nearest.len() {
                return Some(shared);
            }
            text = &text[..shared];
        }
        None
    }

    fn starts_a_spelling(&self, text: &[u8]) -> bool {
        let below = self.spellings.partition_point(|spelling| spelling.as_slice() < text);
        text.len() >= SHORTEST_START && self.spellings.get(below).is_some_and(|own| own.starts_with(text))
    }

    fn echoes(&self, text: &[u8], may_be_cut: bool) -> impl Iterator<Item = Range<usize>> {
        (0..text.len()).filter_map(move |at| match &text[at..] {
            rest if may_be_cut && self.starts_a_spelling(rest) => Some(at..text.len()),
            rest => Some(at..at + self.longest(rest)?),
        })
    }

    /// `None` if `text` echoes nothing.
    fn masked(&self, text: &str, may_be_cut: bool) -> Option<String> {
        if self.spellings.is_empty() {
            return None;
        }
        let mut places: Vec<_> = self.echoes(text.to_ascii_lowercase().as_bytes(), may_be_cut).collect();
        if needs_folding(text) {
            let (folded, origins) = fold(text, true);
            let original = |place: Range<usize>| origins[place.start].start..origins[place.end - 1].end;
            places.extend(self.echoes(&folded, may_be_cut).map(original));
            places.sort_unstable_by_key(|place| place.start);
        }
        let (mut shown, mut at) = (String::new(), 0);
        for place in places {
            if place.start >= at {
                shown.extend([&text[at..place.start], MASK]);
            }
            at = at.max(place.end);
        }
        (at > 0).then(|| shown + &text[at..])
    }

    /// Masks the echoes in every text of `value`, and tells whether there were any.
    pub fn value(&self, value: &mut Value) -> bool {
        match value {
            _ if self.spellings.is_empty() => false,
            Value::String(text) => self.masked(text, false).map(|shown| *text = shown).is_some(),
            Value::Array(items) => {
                items.iter_mut().filter_map(|own| self.value(own).then_some(())).count() > 0
            }
            Value::Object(members) => {
                members.values_mut().filter_map(|own| self.value(own).then_some(())).count() > 0
            }
            _ => false,
        }
    }

    /// An error or a warning as it may be shown. It may quote a server, and so hold credentials that
    /// nobody here knows, or end in the middle of one.
    pub fn message(&self, text: &str) -> String {
        let mut shown = Value::from(self.masked(text, true).as_deref().unwrap_or(text));
        hide_credentials(&mut shown);
        gristmill_expression::to_text(&shown).into_owned()
    }
}
