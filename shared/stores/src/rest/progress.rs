//! Tells by their content whether pages lead anywhere. A server may give one link for every page,
//! or the same rows for every link. It is pure.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use gristmill_connector_api::{Error, Result};
use gristmill_http::call::Call;
use serde_json::value::RawValue;

use super::pagination::Rules;

/// How many objects down rows are looked for.
const DEEPEST: usize = 4;
/// A page with empty arrays and more bytes than this may have its data elsewhere.
const LARGEST_ENVELOPE: usize = 1024;
/// How many empty pages in a row are the end: of a count, and of a link that stays the same.
const EMPTY_COUNTS: u32 = 2;
const EMPTY_REPEATS: u32 = 5;
/// After this many pages without rows, no end is expected any more.
const MOST_ROWLESS_PAGES: u32 = 100;

/// What a page holds.
#[derive(Default)]
pub(super) struct Content {
    whole: DefaultHasher,
    /// Its arrays alone. What is around them may differ each time, as a time or a request's id does.
    arrays: DefaultHasher,
    /// The bytes within each array, by its path.
    sizes: BTreeMap<String, usize>,
    has_objects: bool,
    has_values: bool,
    bytes: usize,
}

impl Content {
    /// Takes the page's JSON, or if that `is_array` each of its items.
    pub fn add(&mut self, record: &str, is_array: bool) {
        record.hash(&mut self.whole);
        self.bytes += record.len();
        if is_array { self.add_items("$".to_owned(), record) } else { self.add_members("$", record, 0) }
    }

    fn add_items(&mut self, path: String, items: &str) {
        items.hash(&mut self.arrays);
        self.has_objects |= items.starts_with(['{', '[']);
        *self.sizes.entry(path).or_default() += items.len();
    }

    fn add_members(&mut self, path: &str, object: &str, depth: usize) {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(object).unwrap_or_default();
        self.has_values |= !members.is_empty() || !object.starts_with('{');
        // Such a page is a row itself, and two rows may well have the same arrays.
        if depth == 0 && members.keys().any(|name| name.eq_ignore_ascii_case("id")) {
            return;
        }
        for (name, value) in members.into_iter().filter(|(name, _)| !name.to_lowercase().ends_with("links")) {
            let (path, text) = (format!("{path}['{name}']"), value.get());
            match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(items) => self.add_items(path, items.trim()),
                None if text.starts_with('{') && depth < DEEPEST => self.add_members(&path, text, depth + 1),
                None => {}
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    New,
    /// Its arrays are empty, but the rest of it may be data.
    Unclear,
    Empty,
    /// It is empty, and just like an earlier page.
    EmptyAgain,
    /// It has the rows of the page with this number, from 1.
    Repeats(u64),
}

#[derive(Default)]
pub(super) struct Progress {
    pub pages: u64,
    requests: HashSet<u64>,
    /// The first page with each digest, of a whole page or of its arrays.
    contents: HashMap<u64, u64>,
    /// The size and the path of the largest array so far, which is taken to hold the rows.
    largest: Option<(usize, String)>,
}

impl Progress {
    /// Whether this request has been made before. It is noted.
    pub fn has_sent(&mut self, call: &Call) -> bool {
        let mut digest = DefaultHasher::new();
        (&call.url, &call.headers, &call.body).hash(&mut digest);
        !self.requests.insert(digest.finish())
    }

    pub fn rows_path(&self) -> Option<&str> {
        self.largest.as_ref().map(|(_, path)| path.as_str())
    }

    /// `is_resent` says that the page's request had been made before.
    pub fn judge(&mut self, content: Content, is_resent: bool) -> Verdict {
        self.pages += 1;
        let filled = content.sizes.iter().filter(|(_, size)| **size > 0);
        self.largest = filled.map(|(path, size)| (*size, path.clone())).chain(self.largest.take()).max();
        let has_rows = match self.rows_path() {
            Some(path) => content.sizes.get(path).is_some_and(|size| *size > 0),
            None => content.has_values && content.sizes.is_empty(),
        };
        let is_envelope =
            !content.has_values || (self.largest.is_some() && content.bytes <= LARGEST_ENVELOPE);
        let pages = self.pages;
        let mut first = |digest: DefaultHasher| *self.contents.entry(digest.finish()).or_insert(pages);
        let whole = first(content.whole);
        match has_rows {
            false if whole < pages => return Verdict::EmptyAgain,
            false if is_envelope => return Verdict::Empty,
            false => return Verdict::Unclear,
            true => {}
        }
        let arrays = first(content.arrays);
        // An array of plain values may be a row's own, such as its tags.
        let are_rows = content.has_objects || (is_resent && !content.sizes.is_empty());
        match if are_rows { whole.min(arrays) } else { whole } {
            page if page < self.pages => Verdict::Repeats(page),
            _ => Verdict::New,
        }
    }
}

/// How many of the latest pages have been empty, and how many have had no rows in any array.
#[derive(Clone, Copy, Default)]
pub(super) struct RowlessPages {
    empty: u32,
    rowless: u32,
}

impl RowlessPages {
    pub fn after(self, verdict: Verdict) -> Self {
        match verdict {
            Verdict::Empty | Verdict::EmptyAgain => Self { empty: self.empty + 1, rowless: self.rowless + 1 },
            Verdict::Unclear => Self { empty: 0, rowless: self.rowless + 1 },
            Verdict::New | Verdict::Repeats(_) => Self::default(),
        }
    }

    /// It is an error if nothing tells where the pages end.
    pub fn is_the_end(self, rules: &Rules) -> Result<bool> {
        let has_condition = rules.has_end_condition();
        if rules.is_bounded() {
            Ok(false)
        } else if (if has_condition { self.empty } else { self.rowless }) >= MOST_ROWLESS_PAGES {
            let message = format!(
                "{MOST_ROWLESS_PAGES} pages in a row had no rows, and the pages might never end. Give 'paginationRules' an 'EndCondition' that holds at the last page, or a 'MaxRequestNumber'."
            );
            Err(Error::user("EndlessPagination", message))
        } else {
            Ok(!has_condition && self.empty >= if rules.counts() { EMPTY_COUNTS } else { EMPTY_REPEATS })
        }
    }
}

#[test]
fn pages_are_judged_by_their_rows() {
    use Verdict::{Empty, EmptyAgain, New, Repeats, Unclear};
    let judged = |pages: &[&str]| {
        let mut progress = Progress::default();
        let judge = |page: &&str| {
            let mut content = Content::default();
            content.add(page, false);
            progress.judge(content, false)
        };
        pages.iter().map(judge).collect::<Vec<_>>()
    };
    let (first, second) = (r#"{"at":1,"d":{"rows":[{"n":1}]}}"#, r#"{"at":2,"d":{"rows":[{"n":2}]}}"#);
    assert_eq!(judged(&[first, second, r#"{"at":3,"d":{"rows":[{"n":1}]}}"#]), [New, New, Repeats(1)]);
    let none = r#"{"names":[{"a":1}],"rows":[ ]}"#;
    assert_eq!(
        judged(&[r#"{"names":[{"a":1}],"rows":[[1],[2],[3]]}"#, none, none]),
        [New, Empty, EmptyAgain]
    );
    assert_eq!(judged(&[r#"{"n":1,"errors":[]}"#, r#"{"n":2,"errors":[]}"#]), [Unclear, Unclear]);
    assert_eq!(judged(&[r#"{"id":1,"lines":[{"a":1}]}"#, r#"{"id":2,"lines":[{"a":1}]}"#]), [New, New]);
    assert_eq!(judged(&[r#"{"n":1,"tags":["a"]}"#, r#"{"n":2,"tags":["a"]}"#]), [New, New]);
    assert_eq!(judged(&[r#"{"n":1}"#, "{}", r#"{"n":1}"#]), [New, Empty, Repeats(1)]);
}
