//! Flattens records a column at a time, where each mapping's path is made of names and indexes.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;

use super::columns::Built;
use super::documents::{CELLS_PER_BATCH, number_cell, value_cell};
use super::path::{Path, Step};
use super::{Dialect, Mapping, Selector, Translator};
use crate::batch::{Layout, Origin, Rows, assemble};
use crate::column::Column;
use crate::column_builder::ColumnBuilder;
use crate::convert::usual;
use crate::field::ColumnError;
use crate::object::{Walk, Walker};
use crate::projection::folded;
use crate::types::{Cell, InterimType};
use crate::values::Values;

/// The places in a record that a translator's mappings take.
pub struct Members<'a> {
    translator: &'a Translator,
    /// The record itself is the first, and each comes before those within it.
    places: Vec<Place>,
    /// The place of each mapping.
    sources: Vec<usize>,
    /// Whether no name is another's in another letter case, or can also be read as a longer path.
    are_simple: bool,
}

/// Where a path ends or runs through. It has the positions of the places directly within it.
#[derive(Default)]
struct Place {
    members: HashMap<String, usize>,
    folds: HashSet<String>,
    items: Vec<(usize, usize)>,
}

/// What a member's name is to the mappings.
#[derive(Clone, Copy, Default)]
enum NameMatch {
    /// Nothing within it is taken apart.
    Leaf(usize),
    Branch(usize),
    InAnotherCase,
    #[default]
    Unmapped,
}

/// Gathers what the mappings take from one record after another.
pub struct Picker<'a> {
    members: &'a Members<'a>,
    /// One for each place.
    walkers: Vec<Walker<NameMatch>>,
    /// For each record, the text at each place. It is empty where the record has none.
    texts: Vec<&'a str>,
    is_plain: bool,
}

/// What has been found in one record.
struct Found<'a, 'row> {
    texts: &'row mut [&'a str],
    /// Whether a place without a text is sure to give null.
    may_lack: bool,
}

impl<'a> Members<'a> {
    /// `None` if a mapping needs its records parsed whole.
    pub fn of(translator: &'a Translator) -> Option<Self> {
        let is_all = translator.collection.is_none() && translator.added.is_empty();
        if !is_all || !translator.has_mapping() || !translator.flattens() {
            return None;
        }
        // The others leave steps out.
        let nests_plainly = matches!(translator.dialect, Dialect::Json | Dialect::TimesAsText);
        let mut members =
            Self { translator, places: vec![Place::default()], sources: Vec::new(), are_simple: true };
        for mapping in &translator.mappings {
            let source = match &mapping.from {
                Selector::Name(name) => {
                    members.are_simple &=
                        Path::of_steps(name).is_none_or(|path| path.single_name() == Some(name));
                    members.step(0, &Step::Name(name.clone()))
                }
                Selector::Path(path) if path.single_name().is_some() || nests_plainly => {
                    path.steps.iter().fold(0, |place, step| members.step(place, step))
                }
                _ => return None,
            };
            members.sources.push(Some(source).filter(|&place| place > 0)?);
        }
        members.are_simple &= members.places.iter().all(|place| place.folds.len() == place.members.len());
        Some(members)
    }

    /// The place to which `step` leads, which is added if it is new.
    fn step(&mut self, from: usize, step: &Step) -> usize {
        let (new, from) = (self.places.len(), &mut self.places[from]);
        let to = match step {
            Step::Name(name) => {
                from.folds.insert(folded(name));
                *from.members.entry(name.clone()).or_insert(new)
            }
            Step::Index(index) => from.item(*index).unwrap_or_else(|| {
                from.items.push((*index, new));
                new
            }),
        };
        self.places.resize_with(new.max(to + 1), Place::default);
        to
    }

    pub fn picker(&'a self) -> Picker<'a> {
        let walkers = self.places.iter().map(|_| Walker::default()).collect();
        Picker { members: self, walkers, texts: Vec::new(), is_plain: true }
    }

    /// A column for each mapping, and in `found` those that had a source. `None` if one of the
    /// records must be parsed whole.
    pub(super) fn flatten(
        &self,
        rows: &Rows,
        range: Range<usize>,
        found: &mut [bool],
    ) -> Result<Option<Rows>, ColumnError> {
        let (documents, mut picker) = (Column::of(&rows.batch)?, self.picker());
        for row in range.clone() {
            match documents.first().map(|column| column.cell(row)) {
                Some(Cell::Json(record)) if picker.push(&mut Walk::of(record), 0).is_some() => {}
                _ => return Ok(None),
            }
        }
        found.iter_mut().zip(picker.found()).for_each(|(earlier, now)| *earlier |= now);
        picker.take(rows.slice(range.start, range.len()).origin).map(Some)
    }

    fn match_name(&self, within: usize, name: &str) -> NameMatch {
        let Place { members, folds, .. } = &self.places[within];
        match members.get(name).map(|&place| (place, &self.places[place])) {
            Some((place, own)) if own.members.is_empty() && own.items.is_empty() => NameMatch::Leaf(place),
            Some((place, _)) => NameMatch::Branch(place),
            None if folds.contains(&folded(name)) => NameMatch::InAnotherCase,
            None => NameMatch::Unmapped,
        }
    }

    /// Notes the value at `start` as that of `place`, with those within it, and gives its end. The `walkers`
    /// start with the place's own.
    fn pick<'b>(
        &self,
        place: usize,
        walkers: &mut [Walker<NameMatch>],
        walk: &mut Walk<'b>,
        start: usize,
        found: &mut Found<'b, '_>,
    ) -> Option<usize> {
        let ((walker, later), own) = (walkers.split_first_mut()?, &self.places[place]);
        let mut within = |inner: usize, walk: &mut Walk<'b>, start, found: &mut Found<'b, '_>| {
            self.pick(inner, &mut later[inner - place - 1..], walk, start, found)
        };
        let end = match walk.text.as_bytes().get(start)? {
            b'{' if !own.members.is_empty() => {
                let named = |name: &str| self.match_name(place, name);
                walker.object(walk, start, named, |walk, matched, start| {
                    if let NameMatch::Branch(inner) = matched {
                        return within(inner, walk, start, found);
                    }
                    let end = walk.value(start)?;
                    match matched {
                        NameMatch::Leaf(inner) => found.note(inner, walk.text.get(start..end)?)?,
                        NameMatch::InAnotherCase => found.may_lack = false,
                        NameMatch::Branch(_) | NameMatch::Unmapped => {}
                    }
                    Some(end)
                })
            }
            b'[' if !own.items.is_empty() => walk.array(start, |walk, index, start| match own.item(index) {
                Some(inner) => within(inner, walk, start, found),
                None => walk.value(start),
            }),
            _ => walk.value(start),
        }?;
        found.note(place, walk.text.get(start..end)?).map(|()| end)
    }

    fn inferred<'b>(
        &self,
        texts: impl Iterator<Item = &'b str>,
        mapping: &Mapping,
        is_plain: bool,
    ) -> Result<Built, ColumnError> {
        let (mut column, exact) = (ColumnBuilder::inferring(), mapping.is_typed());
        for json in texts {
            match json.as_bytes() {
                b"" | b"null" => column.push(Cell::Null),
                b"true" | b"false" => column.push(Cell::Boolean(json == "true")),
                [b'"', text @ .., b'"'] if is_plain || !text.contains(&b'\\') => {
                    column.push(self.translator.column_value(Cell::String(&json[1..=text.len()]), exact))
                }
                [b'-' | b'0'..=b'9', rest @ ..] if !rest.iter().any(u8::is_ascii_alphabetic) => {
                    column.push(number_cell(json, exact))
                }
                _ => {
                    column.push(self.translator.column_value(
                        value_cell(&Cell::Json(json).to_json(), exact, &mut String::new()),
                        exact,
                    ))
                }
            }?;
        }
        Ok(column.finish(&mapping.name))
    }
}

impl Place {
    fn item(&self, index: usize) -> Option<usize> {
        self.items.iter().find(|(own, _)| *own == index).map(|(_, place)| *place)
    }
}

impl<'a> Found<'a, '_> {
    /// `None` if the record has the place twice.
    #[inline(always)]
    fn note(&mut self, place: usize, text: &'a str) -> Option<()> {
        std::mem::replace(&mut self.texts[place], text).is_empty().then_some(())
    }
}

impl<'a> Picker<'a> {
    /// Adds the object at `start`, and gives its end. `None` if it is not sound, or must be parsed whole.
    #[inline]
    pub fn push(&mut self, walk: &mut Walk<'a>, start: usize) -> Option<usize> {
        let (members, earlier) = (self.members, self.texts.len());
        walk.text.as_bytes().get(start).filter(|&&first| first == b'{')?;
        self.texts.resize(earlier + members.places.len(), "");
        let mut found = Found { texts: &mut self.texts[earlier..], may_lack: members.are_simple };
        let end = members.pick(0, &mut self.walkers, walk, start, &mut found);
        let end = end.filter(|_| found.may_lack || !found.texts.contains(&""));
        if end.is_none() {
            self.texts.truncate(earlier);
        }
        self.is_plain &= walk.is_plain;
        end
    }

    pub fn reserve(&mut self, records: usize) {
        self.texts.reserve((records * self.members.places.len()).min(CELLS_PER_BATCH));
    }

    pub fn is_full(&self) -> bool {
        self.texts.len() >= CELLS_PER_BATCH
    }

    fn texts_at(&self, place: usize) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        self.texts.chunks_exact(self.members.places.len()).map(move |record| record[place])
    }

    /// For each mapping, whether a record has had its source.
    pub fn found(&self) -> impl Iterator<Item = bool> {
        self.members.sources.iter().map(|&place| self.texts_at(place).any(|json| !json.is_empty()))
    }

    /// The records so far, as [`Translator::flatten`] gives them. The `origin` has a position for each.
    pub fn take(&mut self, origin: Origin) -> Result<Rows, ColumnError> {
        let (members @ Members { translator, sources, .. }, mut columns) = (self.members, Vec::new());
        for (mapping, &place) in translator.mappings.iter().zip(sources) {
            let texts = self.texts_at(place);
            let first = translator.steps(mapping).into_iter().find_map(|step| Some((step.kind?, step.rules)));
            let typed = first.filter(|(to, rules)| rules.reads_usually(*to)).and_then(|(to, _)| {
                Some((to.field(&mapping.name), converted(texts.clone(), to, self.is_plain)?))
            });
            columns.push(typed.map_or_else(|| members.inferred(texts, mapping, self.is_plain), Ok)?);
        }
        self.texts.clear();
        self.is_plain = true;
        Ok(Rows { layout: Layout::Columns, batch: assemble(columns, origin.positions.len())?, origin })
    }
}

/// The values as `to`, if each has that type's usual spelling.
fn converted<'a>(
    texts: impl ExactSizeIterator<Item = &'a str> + Clone,
    to: InterimType,
    is_plain: bool,
) -> Option<ArrayRef> {
    let count = texts.len();
    let inner = texts.clone().map(|json| match json.as_bytes() {
        [b'"', text @ .., b'"'] => Some(&json[1..=text.len()]),
        [] | [b'n', ..] => None,
        _ => Some(json),
    });
    if to != InterimType::String {
        let mut values = Values::new(to, count);
        usual::extend(&mut values, inner);
        return (values.len() == count).then(|| values.finish());
    }
    let mut strings = StringBuilder::with_capacity(count, texts.clone().map(str::len).sum());
    for (json, text) in texts.zip(inner) {
        let is_as_it_stands = |text: &str| text.len() < json.len() && (is_plain || !text.contains('\\'));
        text.is_none_or(is_as_it_stands).then(|| strings.append_option(text))?;
    }
    Some(Arc::new(strings.finish()))
}
