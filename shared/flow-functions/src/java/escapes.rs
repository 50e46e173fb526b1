//! `escape` and `unescape`, as Apache Commons Text does them.

use std::fmt::Write;

use crate::Result;

const CONTROLS: [(char, char); 5] = [('\u{8}', 'b'), ('\n', 'n'), ('\t', 't'), ('\u{c}', 'f'), ('\r', 'r')];

#[derive(Clone, Copy)]
pub(crate) enum Escapes {
    /// A backslash comes before each of these.
    Backslash(&'static str),
    Xml,
    Html,
}

impl Escapes {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().as_str() {
            "java" => Self::Backslash("\"\\"),
            "json" => Self::Backslash("\"\\/"),
            "ecmascript" => Self::Backslash("\"\\/'"),
            "xml" => Self::Xml,
            "html" => Self::Html,
            _ => {
                return Err(format!(
                    "'{name}' is no format. Choose from: json, xml, ecmascript, html, java."
                ));
            }
        })
    }

    pub fn escape(self, text: &str, out: &mut String) {
        let marked = match self {
            Self::Xml => return out.push_str(&quick_xml::escape::escape(text)),
            Self::Html => return out.push_str(&htmlize::escape_attribute(text)),
            Self::Backslash(marked) => marked,
        };
        for next in text.chars() {
            match CONTROLS.iter().find(|(control, _)| *control == next) {
                Some((_, letter)) => out.extend(['\\', *letter]),
                None if marked.contains(next) => out.extend(['\\', next]),
                None if (' '..='\x7f').contains(&next) => out.push(next),
                None => {
                    next.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(out, "\\u{unit:04X}"))
                }
            }
        }
    }

    pub fn unescape(self, mut text: &str, out: &mut String) {
        let Self::Backslash(_) = self else { return out.push_str(&htmlize::unescape(text)) };
        let mut units: Vec<u16> = Vec::new();
        while let Some((before, after)) = text.split_once('\\') {
            units.extend(before.encode_utf16());
            let code =
                after.strip_prefix('u').and_then(|digits| u16::from_str_radix(digits.get(..4)?, 16).ok());
            let next = after.chars().next().filter(char::is_ascii);
            let meant = next
                .map(|next| CONTROLS.iter().find(|(_, letter)| *letter == next).map_or(next, |own| own.0));
            units.extend(code.or(meant.map(|meant| meant as u16)));
            text = &after[if code.is_some() { 5 } else { usize::from(next.is_some()) }..];
        }
        out.extend([&String::from_utf16_lossy(&units), text]);
    }
}
