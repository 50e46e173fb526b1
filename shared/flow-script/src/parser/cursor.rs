//! A position in a script, and the words, names and strings that start there.

use std::sync::Arc;

use crate::{Error, Place, Result};

const LONGEST_SCRIPT: usize = 4 << 20;
const DEEPEST: usize = 200;

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub rest: &'a str,
    place: Place,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(origin: &str, text: &'a str) -> Result<Self> {
        let cursor =
            Self { rest: text, place: Place { text: Arc::from(origin), line: 1, column: 1 }, depth: 0 };
        if text.len() > LONGEST_SCRIPT {
            return Err(cursor.error("The script is larger than 4 MiB. Divide it among several flows."));
        }
        Ok(cursor)
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::from(message.into()).at(&self.place)
    }

    /// It does not quote the text, which may be a secret parameter's.
    pub fn expected(&self, what: &str) -> Error {
        let mut at = self.clone();
        match at.is_at_end() {
            Ok(true) => at.error(format!("The text ends where it needs {what}.")),
            _ => at.error(format!("Write {what} here.")),
        }
    }

    pub fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        for next in taken.chars() {
            let Place { line, column, .. } = self.place;
            (self.place.line, self.place.column) =
                if next == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        self.rest = rest;
        taken
    }

    /// Passes over space and comments.
    fn skip(&mut self) -> Result<()> {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            let Some(comment) = self.rest.strip_prefix("/*") else { return Ok(()) };
            self.advance(comment.find("*/").ok_or_else(|| self.error("This comment has no '*/'."))? + 4);
        }
    }

    pub fn here(&self) -> Place {
        self.place.clone()
    }

    /// Where the next word or sign starts.
    pub fn place(&mut self) -> Result<Place> {
        self.skip().map(|()| self.place.clone())
    }

    pub fn is_at_end(&mut self) -> Result<bool> {
        self.skip().map(|()| self.rest.is_empty())
    }

    pub fn has(&mut self, sign: &str) -> Result<bool> {
        self.skip().map(|()| self.rest.starts_with(sign))
    }

    pub fn eat(&mut self, sign: &str) -> Result<bool> {
        Ok(self.has(sign)?.then(|| self.advance(sign.len())).is_some())
    }

    pub fn expect(&mut self, sign: &str) -> Result<()> {
        if self.eat(sign)? { Ok(()) } else { Err(self.expected(&format!("'{sign}'"))) }
    }

    /// It moves on only if `read` gives something.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<Option<T>>) -> Result<Option<T>> {
        let mut trial = self.clone();
        Ok(read(&mut trial)?.inspect(|_| *self = trial))
    }

    pub fn check_depth(&self, depth: usize) -> Result<()> {
        match depth > DEEPEST {
            true => Err(self.error(format!(
                "This has more than {DEEPEST} levels. Compute a part of it in an earlier step."
            ))),
            false => Ok(()),
        }
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        let inner = self.check_depth(self.depth).and_then(|()| read(self));
        self.depth -= 1;
        inner
    }

    /// Items with commas between them, up to and with `end`.
    pub fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end)? {
            items.push(item(self)?);
            if !self.eat(",")? && !self.has(end)? {
                return Err(self.expected(&format!("',' or '{end}'")));
            }
        }
        Ok(items)
    }

    pub fn word(&mut self) -> Result<Option<&'a str>> {
        self.skip()?;
        let length =
            self.rest.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(self.rest.len());
        Ok((length > 0).then(|| self.advance(length)))
    }

    /// A word, or any text in braces.
    pub fn name(&mut self) -> Result<Option<String>> {
        if !self.has("{")? {
            return Ok(self.word()?.map(str::to_owned));
        }
        let length = self.rest.find('}').ok_or_else(|| self.error("This name has no '}'."))?;
        Ok(Some(self.advance(length + 1)[1..length].to_owned()))
    }

    pub fn required_name(&mut self, what: &str) -> Result<String> {
        self.name()?.ok_or_else(|| self.expected(what))
    }

    /// A string's text up to one of `ends`, which it takes and gives too.
    pub fn text_until(&mut self, ends: &[char]) -> Result<(String, char)> {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        let end = loop {
            match characters
                .next()
                .ok_or_else(|| self.error(format!("This string has no closing {}.", ends[0])))?
            {
                next if ends.contains(&next) => break next,
                '\\' if ends != ['`'] => {
                    let code = characters
                        .as_str()
                        .strip_prefix('u')
                        .and_then(|rest| char::from_u32(u32::from_str_radix(rest.get(..4)?, 16).ok()?));
                    match characters.nth(if code.is_some() { 4 } else { 0 }).map(|next| code.unwrap_or(next))
                    {
                        Some(own) if code.is_some() || "\\'\"{}".contains(own) => text.push(own),
                        Some('n') => text.push('\n'),
                        Some('r') => text.push('\r'),
                        Some('t') => text.push('\t'),
                        // People write '\d' in a regular expression.
                        other => text.extend(['\\'].into_iter().chain(other)),
                    }
                }
                next => text.push(next),
            }
        };
        self.advance(self.rest.len() - characters.as_str().len());
        Ok((text, end))
    }

    pub fn quoted(&mut self, quote: char) -> Result<String> {
        Ok(self.text_until(&[quote])?.0)
    }
}
