//! Ranges of a table's keys, and guesses at where to cut one so that each part fills a page.
//!
//! The parts of a range cover it exactly, in order. A poor guess costs only requests.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Bound;

use serde::Deserialize;

/// A part aims at this share of a page, since one that overflows takes a second round trip.
const FILL: f64 = 0.85;
/// The cuts grow fourfold with each round that still finds rows, up to this many.
const MOST_CUTS: usize = 16;

#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub(super) struct Key {
    #[serde(rename = "PartitionKey")]
    pub partition: String,
    #[serde(rename = "RowKey")]
    pub row: String,
}

impl Key {
    /// The service's order, which is that of .NET's strings.
    pub fn precedes(&self, other: &Self) -> bool {
        let order = |one: &str, other: &str| one.encode_utf16().cmp(other.encode_utf16());
        order(&self.partition, &other.partition).then_with(|| order(&self.row, &other.row)) == Ordering::Less
    }
}

/// Some partitions, or some rows of one. A filter of either kind is served from the table's index.
#[derive(Clone, Debug)]
pub(super) struct Range {
    partition: Option<String>,
    from: Bound<String>,
    before: Option<String>,
    cuts: usize,
}

impl Range {
    pub const ALL: Self = Self { partition: None, from: Bound::Unbounded, before: None, cuts: 1 };

    pub fn filter(&self) -> Option<String> {
        let name = if self.partition.is_some() { "RowKey" } else { "PartitionKey" };
        let from = match &self.from {
            Bound::Included(key) => Some((name, "ge", key)),
            Bound::Excluded(key) => Some((name, "gt", key)),
            Bound::Unbounded => None,
        };
        let partition = self.partition.as_ref().map(|key| ("PartitionKey", "eq", key));
        let terms =
            [partition, from, self.before.as_ref().map(|key| (name, "lt", key))].into_iter().flatten();
        let terms: Vec<_> = terms.map(|(name, operator, key)| format!("{name} {operator} '{key}'")).collect();
        (!terms.is_empty()).then(|| terms.join(" and "))
    }

    /// What is left after `page`. `None` if the keys are not fit to cut at.
    pub fn rest(&self, page: &[Key]) -> Option<Vec<Self>> {
        let (first, last) = (page.first()?, page.last()?);
        if !page.is_sorted_by(Key::precedes) || !is_plain(&last.partition) || !is_plain(&last.row) {
            return None;
        }
        let is_of_one = first.partition == last.partition;
        let rows: Vec<&str> = page.iter().filter(|_| is_of_one).map(|key| key.row.as_str()).collect();
        if self.partition.is_some() {
            return Some(self.after(&last.row, &rows));
        }
        let own = Self { partition: Some(last.partition.clone()), ..Self::ALL };
        let mut partitions: Vec<&str> = page.iter().map(|key| key.partition.as_str()).collect();
        partitions.dedup();
        // Large partitions are likely as far apart as this one is from the one before.
        if let (true, Bound::Excluded(previous)) = (is_of_one, &self.from) {
            partitions.insert(0, previous);
        }
        Some([own.after(&last.row, &rows), self.after(&last.partition, &partitions)].concat())
    }

    /// The part after `last`, cut into steps like the one that `seen` spans.
    fn after(&self, last: &str, seen: &[&str]) -> Vec<Self> {
        let (mut parts, mut from, mut floor) =
            (Vec::new(), Bound::Excluded(last.to_owned()), last.to_owned());
        let part = |from, before| Self { from, before, cuts: MOST_CUTS.min(self.cuts * 4), ..self.clone() };
        for cut in guesses(seen, self.cuts) {
            if is_plain(&cut) && cut > floor && self.before.as_ref().is_none_or(|end| cut < *end) {
                parts.push(part(
                    std::mem::replace(&mut from, Bound::Included(cut.clone())),
                    Some(cut.clone()),
                ));
                floor = cut;
            }
        }
        parts.push(part(from, self.before.clone()));
        parts
    }
}

/// Whether a key can stand in a filter as it is, and sorts the same in every encoding.
fn is_plain(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" -_.:,|~@=".contains(&byte))
}

/// Keys beyond the last of `seen`, which are counted like numbers whose digits are the letters and
/// digits that vary among them.
fn guesses(seen: &[&str], count: usize) -> Vec<String> {
    const CARRIES: usize = 4;
    const PLACES: usize = 12;
    let [first, .., last] = seen else { return Vec::new() };
    let common = first.bytes().zip(last.bytes()).take_while(|(one, other)| one == other).count();
    let mut alphabet: BTreeSet<u8> =
        seen.iter().flat_map(|key| key.bytes().skip(common)).filter(u8::is_ascii_alphanumeric).collect();
    if alphabet.iter().any(u8::is_ascii_digit) {
        alphabet.extend(b'0'..=b'9');
    }
    let alphabet: Vec<u8> = alphabet.into_iter().collect();
    let model = seen.iter().map(|key| key.as_bytes()).max_by_key(|key| key.len()).unwrap_or_default();
    let places: Vec<usize> = (0..model.len()).filter(|&at| alphabet.contains(&model[at])).collect();
    let start = places.partition_point(|&at| at < common).saturating_sub(CARRIES);
    let (places, base) = (&places[start..places.len().min(start + PLACES)], alphabet.len() as u128);
    let number = |key: &str| {
        let digit =
            |at| key.as_bytes().get(at).map_or(0, |byte| alphabet.partition_point(|other| other < byte));
        places.iter().fold(0, |number, &at| number * base + digit(at) as u128)
    };
    let spell = |mut number: u128| {
        let mut key = model[..=*places.last()?].to_vec();
        for &at in places.iter().rev() {
            key[at] = alphabet[(number % base) as usize];
            number /= base;
        }
        String::from_utf8(key).ok().filter(|_| number == 0)
    };
    let step = (number(last).saturating_sub(number(first)) as f64 * FILL).ceil() as u128;
    (1..=count as u128).map_while(|steps| spell(number(last) + 1 + steps * step)).collect()
}

#[cfg(test)]
mod tests {
    use std::ops::RangeBounds;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read(range: &Range, table: &[Key], found: &mut Vec<Key>) {
        let bounds = (range.from.clone(), range.before.clone().map_or(Bound::Unbounded, Bound::Excluded));
        let holds = |key: &&Key| match &range.partition {
            Some(partition) => key.partition == *partition && bounds.contains(&key.row),
            None => bounds.contains(&key.partition),
        };
        let keys: Vec<Key> = table.iter().filter(holds).cloned().collect();
        match keys.get(..5).and_then(|page| range.rest(page)) {
            Some(parts) => {
                found.extend_from_slice(&keys[..5]);
                parts.iter().for_each(|part| read(part, table, found));
            }
            None => found.extend(keys),
        }
    }

    #[test]
    fn guesses_count_on_in_the_keys_own_digits() {
        assert_eq!(guesses(&["id-0790", "id-0850", "id-0890"], 2), ["id-0976", "id-1061"]);
        assert_eq!(guesses(&["97", "99"], 2), [""; 0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..ProptestConfig::default() })]

        #[test]
        fn the_parts_give_what_one_pager_gives(
            keys in prop::collection::btree_set(("[ab]?|p[0-9]{1,2}|[aZ'é-]{0,3}", "[0-9a-f]{0,6}|[0-9]-[0-9é']"), 0..150)
        ) {
            let table: Vec<_> = keys.into_iter().map(|(partition, row)| Key { partition, row }).collect();
            let mut found = Vec::new();
            read(&Range::ALL, &table, &mut found);
            prop_assert_eq!(found, table);
        }
    }
}
