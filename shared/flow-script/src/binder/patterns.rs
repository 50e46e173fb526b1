//! Assignments and mappings, with their column patterns expanded.

use datafusion::arrow::datatypes::DataType;
use gristmill_expression::same_name;
use gristmill_flow_functions::{Typed, call, member, types};

use super::Scope;
use crate::stream::Column;
use crate::syntax::{Argument, Expr, Node};
use crate::{Error, Result};

/// A new column.
pub(crate) struct Assigned {
    pub name: String,
    pub value: Typed,
    pub is_drifted: bool,
    pub source: Option<(String, String)>,
}

/// The column that a pattern is being applied to.
#[derive(Clone)]
pub(super) struct Matched {
    name: String,
    /// `None` on the left of `=`, where `$$` is the name.
    value: Option<Typed>,
    /// That of `patternMatch`.
    regex: Option<Typed>,
}

impl Matched {
    pub fn parameter(&self, name: &str) -> Option<Typed> {
        let own = Typed::literal(self.name.as_str());
        match (name.parse::<i32>(), &self.regex) {
            (Ok(group), Some(regex)) => {
                call("regexExtract", [own, regex.clone(), Typed::literal(group)]).ok()
            }
            // In old flows `$1` is the column too.
            _ => ["$", "0", "1"].contains(&name).then(|| self.value.clone().unwrap_or(own)),
        }
    }
}

impl Scope<'_> {
    /// Those among `arguments`. With `takes_names`, a column alone maps itself.
    pub fn assignments(&mut self, arguments: &[Argument], takes_names: bool) -> Result<Vec<Assigned>> {
        let mut all = Vec::new();
        for argument in arguments {
            match argument {
                Argument::Assignment(target, value) => all.extend(self.assignment(target, value)?),
                Argument::Plain(pattern) if let Some(parts) = argument.clause("each") => {
                    all.extend(self.pattern(parts).map_err(|error| error.at(&pattern.place))?);
                }
                Argument::Plain(value) if takes_names => {
                    let unnamed =
                        || Error::from("This needs a name: NAME = VALUE.".to_owned()).at(&value.place);
                    all.push(self.assigned(value.own_name().ok_or_else(unnamed)?.to_owned(), value)?);
                }
                _ => {}
            }
        }
        Ok(all)
    }

    fn assigned(&mut self, name: String, value: &Expr) -> Result<Assigned> {
        let value = self.bind(value)?;
        Ok(Assigned { name, source: self.source_of(&value), value, is_drifted: false })
    }

    /// `None` if only a run will know the name.
    fn assignment(&mut self, target: &Expr, value: &Expr) -> Result<Option<Assigned>> {
        let name = match &target.node {
            Node::Column { name, .. } if self.matched.is_none() || !same_name(name, "name") => {
                Some(name.clone())
            }
            Node::Call(name, arguments)
                if arguments.is_empty()
                    && ["true", "false", "null"].contains(&name.to_lowercase().as_str()) =>
            {
                Some(name.clone())
            }
            Node::Member(..) => {
                return Err(Error::unsupported(
                    "Gristmill does not set one member of a structure. Write the whole of it, as @(...).",
                )
                .at(&target.place));
            }
            _ => {
                let own = self.matched.as_mut().and_then(|matched| matched.value.take());
                let name = self.constant(target);
                self.matched.iter_mut().for_each(|matched| matched.value = own.clone());
                name?.to(&DataType::Utf8)?.as_text().map(str::to_owned)
            }
        };
        self.is_open |= name.is_none();
        name.map(|name| self.assigned(name, value)).transpose()
    }

    /// `each([PARENT,] match(TEST), NAME = VALUE, ...)`
    fn pattern(&mut self, parts: &[Argument]) -> Result<Vec<Assigned>> {
        let test_of = |name| {
            parts
                .iter()
                .enumerate()
                .find_map(|(at, part)| Some((at, *part.clause(name)?.first()?.expressions().first()?)))
        };
        let (regex, found) = (test_of("patternMatch"), test_of("match"));
        let (at, test) = regex
            .or(found)
            .ok_or_else(|| "each() needs match(CONDITION) or patternMatch(REGEX).".to_owned())?;
        let regex = regex.map(|_| self.constant(test)).transpose()?;
        let candidates = match parts[..at].first().and_then(|parent| parent.expressions().pop()) {
            Some(parent) => self.members(parent)?,
            None => self.columns().map(|column| (column.clone(), column.value())).collect(),
        };
        let (outer, mut all) = ((self.matched.take(), self.givens.len()), Vec::new());
        for ((column, value), position) in candidates.into_iter().zip(1..) {
            let kind = if matches!(value.kind, DataType::Struct(_)) {
                "complex".to_owned()
            } else {
                types::name(&value.kind)
            };
            let stream = |own: Option<&std::sync::Arc<str>>| Typed::literal(own.map_or("", |own| &**own));
            let facts = [
                Typed::literal(column.name.as_str()),
                Typed::literal(kind),
                stream(column.streams.last()),
                stream(column.streams.first()),
                Typed::literal(position),
            ];
            self.givens.extend(
                ["name", "type", "stream", "origin", "position"].map(str::to_owned).into_iter().zip(facts),
            );
            self.matched = Some(Matched { name: column.name.clone(), value: None, regex: regex.clone() });
            let is_match = match &regex {
                Some(regex) => {
                    call("rlike", [Typed::literal(column.name.as_str()), regex.clone()])?.as_flag()
                }
                None => self.constant(test)?.to(&DataType::Boolean)?.as_flag(),
            };
            // A column of that name comes first in a value.
            let is_free: Vec<_> = self
                .givens
                .iter()
                .enumerate()
                .map(|(at, (name, _))| at < outer.1 || self.named(name).is_empty())
                .collect();
            let mut is_free = is_free.into_iter();
            self.givens.retain(|_| is_free.next() == Some(true));
            self.is_open |= is_match.is_none();
            self.matched.iter_mut().for_each(|matched| matched.value = Some(value.clone()));
            let made = match &parts[at + 1..] {
                _ if is_match != Some(true) => Vec::new(),
                [] => vec![Assigned { name: column.name, value, is_drifted: false, source: column.source }],
                assignments => self.assignments(assignments, false)?,
            };
            all.extend(made.into_iter().map(|own| Assigned { is_drifted: column.is_drifted, ..own }));
            self.givens.truncate(outer.1);
        }
        self.matched = outer.0;
        Ok(all)
    }

    fn members(&mut self, parent: &Expr) -> Result<Vec<(Column, Typed)>> {
        let (parent, mut members) = (self.bind(parent)?, Vec::new());
        let mut kind = &parent.kind;
        while let Some(item) = types::item_type(kind) {
            kind = item;
        }
        self.is_open |= *kind == DataType::Null;
        let DataType::Struct(fields) = kind else { return Ok(members) };
        for field in fields {
            let (name, kind) = (field.name().clone(), field.data_type().clone());
            let column = Column {
                name,
                id: String::new(),
                kind,
                streams: Vec::new(),
                is_drifted: false,
                source: None,
            };
            members.extend(member(parent.clone(), field.name())?.map(|value| (column, value)));
        }
        Ok(members)
    }
}
