//! Finds what a rule probably meant, in an answer where the rule itself finds nothing. It is pure.

use gristmill_expression::{suggest, to_text};
use gristmill_http::transport::header_text;
use serde_json::Value;

use super::pagination::{Page, next_link};

const DEEPEST: usize = 4;
/// What servers call the way to the next page is one of these, with nothing but `FILLERS` around it.
const NEXT_WORDS: [&str; 5] = ["next", "continuation", "hasmore", "morerecords", "moreresults"];
const FILLERS: [&str; 22] = [
    "odata",
    "pagination",
    "paging",
    "page",
    "link",
    "url",
    "uri",
    "href",
    "token",
    "cursor",
    "offset",
    "marker",
    "mark",
    "records",
    "results",
    "start",
    "skip",
    "number",
    "key",
    "has",
    "xms",
    "x",
];

/// Whether a name is one such as `@odata.nextLink`, and none such as `next_payment`.
pub(super) fn names_next_page(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
    NEXT_WORDS.iter().filter_map(|word| letters.split_once(word)).any(|(before, after)| {
        FILLERS.iter().fold(format!("{before} {after}"), |rest, filler| rest.replace(filler, "")) == " "
    })
}

fn is_link(text: &str) -> bool {
    ["http://", "https://", "/", "?"].iter().any(|start| text.starts_with(start))
}

/// Whether it holds anything that could lead on.
fn is_set(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Array(_) | Value::Object(_))
        && !["", "0", "-1", "false"].contains(&to_text(value).to_lowercase().as_str())
}

/// Each member outside arrays, as its path, its name and its value. A link in a list goes by its `rel`,
/// and what is in an object such as `next` by that name.
fn members<'a>(path: &str, value: &'a Value, depth: usize, found: &mut Vec<(String, &'a str, &'a Value)>) {
    for (name, member) in value.as_object().into_iter().flatten().filter(|_| depth < DEEPEST) {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let path = if is_plain { format!("{path}.{name}") } else { format!("{path}['{name}']") };
        let before = found.len();
        members(&path, member, depth + 1, found);
        if names_next_page(name) {
            found[before..].iter_mut().for_each(|(_, inner, _)| *inner = name);
        }
        for (index, link) in member.as_array().into_iter().flatten().enumerate() {
            let target = ["href", "url"].into_iter().find_map(|key| Some((key, link.get(key)?)));
            if let Some((relation, (key, target))) =
                link["rel"].as_str().or(link["relation"].as_str()).zip(target)
            {
                found.push((format!("{path}[{index}].{key}"), relation, target));
            }
        }
        found.push((path, name, member));
    }
}

/// Where `page` has what a rule for the name `wanted` was probably after, as a rule would say it.
pub(super) fn likely_selector(wanted: &str, page: &Page) -> Option<String> {
    let headers: Vec<_> = page
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), Value::from(header_text(value.as_bytes()))))
        .collect();
    let mut found = Vec::new();
    members("$", page.body, 0, &mut found);
    found.extend(headers.iter().map(|(name, value)| (format!("Headers.{name}"), *name, value)));
    found.retain(|(.., value)| is_set(value));
    // One letter also lies between `next` and `text`.
    let initial = |name: &str| name.chars().next().map(|c| c.to_ascii_lowercase());
    let near = suggest(
        wanted,
        found.iter().map(|(_, name, _)| *name).filter(|name| initial(name) == initial(wanted)),
    );
    let rank = |(path, name, value): &(String, &str, &Value)| match value {
        _ if near == Some(*name) => Some(0),
        Value::String(text) if is_link(text) && path.to_lowercase().contains("next") => Some(1),
        Value::Bool(_) => names_next_page(name).then_some(3),
        _ => names_next_page(name).then_some(2),
    };
    let best = found.iter().filter_map(|member| Some((rank(member)?, &member.0))).min();
    best.map(|(_, path)| format!("'{path}'"))
        .or(next_link(page.headers)
            .map(|_| "the 'Link' header, which 'supportRFC5988' alone follows".to_owned()))
}

#[test]
fn only_a_sign_of_another_page_is_offered() {
    use serde_json::json;
    let (url, headers) = ("http://a".parse().unwrap(), http::HeaderMap::new());
    for (wanted, body, expected) in [
        ("nxt", json!({"next": "b"}), Some("'$.next'")),
        ("nxt", json!({"@odata.nextLink": "b?2"}), Some("'$['@odata.nextLink']'")),
        ("next", json!({"_links": {"next": {"href": "/b"}}}), Some("'$._links.next.href'")),
        ("next", json!({"links": [{"rel": "next", "href": "b"}]}), Some("'$.links[0].href'")),
        (
            "cursor",
            json!({"has_more": true, "meta": {"next_page_token": "b"}}),
            Some("'$.meta.next_page_token'"),
        ),
        ("after", json!({"paging": {"next": {"after": "b"}}}), Some("'$.paging.next.after'")),
        ("next", json!({"_links": {"next": {"href": null}}}), None),
        ("next", json!({"nextLink": null, "hasNext": false, "next_page": 0}), None),
        ("next", json!({"text": "b", "next_payment": "2025-01-01", "rows": [{"next": "/b"}]}), None),
    ] {
        let page = Page { url: &url, headers: &headers, body: &body };
        assert_eq!(likely_selector(wanted, &page).as_deref(), expected, "{body}");
    }
}
