//! Names the items of a ForEach that have failed.

use gristmill_definitions::member;
use serde_json::Value;

/// Past this many, items are only numbered, so that the message stays short.
const MOST_NAMED: usize = 20;
const LONGEST_NAME: usize = 80;

/// Such as `#2 'b.csv', #5 to #9`. `iterations` rise from 0, and `items` is empty if they may be secret.
pub(super) fn list(iterations: impl Iterator<Item = u32>, items: &[Value]) -> String {
    let name = |iteration: u32| match items
        .get(iteration as usize)
        .map(|item| member(item, "name").map_or(item, |(_, name)| name))?
    {
        Value::String(text) if text.len() <= LONGEST_NAME => Some(format!(" '{text}'")),
        Value::Number(number) => Some(format!(" '{number}'")),
        _ => None,
    };
    let mut runs: Vec<(u32, u32, Option<String>)> = Vec::new();
    for (index, iteration) in iterations.enumerate() {
        match (runs.last_mut(), name(iteration).filter(|_| index < MOST_NAMED)) {
            (Some((_, last, None)), None) if *last == iteration => *last += 1,
            (_, name) => runs.push((iteration + 1, iteration + 1, name)),
        }
    }
    let text = |(first, last, name): (u32, u32, Option<String>)| match first == last {
        true => format!("#{first}{}", name.unwrap_or_default()),
        false => format!("#{first} to #{last}"),
    };
    runs.into_iter().map(text).collect::<Vec<_>>().join(", ")
}

#[test]
fn every_item_is_there_by_its_name_or_in_a_range() {
    let items = serde_json::json!(["a", {"name": "b.csv"}, [], {}, {}, 7]);
    assert_eq!(list([1, 2, 3, 5].into_iter(), items.as_array().unwrap()), "#2 'b.csv', #3 to #4, #6 '7'");
    assert_eq!(list((0..1000).chain([2000]), &[]), "#1 to #1000, #2001");
}
