//! `paginationRules`: which request follows an answer. It is pure.

use gristmill_definitions::Properties;
use gristmill_expression::to_text;
use gristmill_http::call::Call;
use gristmill_http::transport::header_text;
use gristmill_rows::JsonPath;
use http::HeaderMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use super::suggestions::{likely_selector, names_next_page};

#[derive(Clone, Default)]
pub(super) struct Rules {
    steps: Vec<(Target, Next)>,
    ends: Vec<(Selector, Condition)>,
    pub most_requests: Option<u64>,
    follows_links: bool,
}

/// What a rule sets in the next request.
#[derive(Clone, PartialEq)]
enum Target {
    Url,
    Query(String),
    Header(String),
    /// A `{name}`, wherever the first request has it.
    Variable(String),
}

#[derive(Clone)]
enum Next {
    From(Selector),
    Range { start: i64, end: Option<i64>, step: i64 },
}

/// Picks a value from an answer.
#[derive(Clone)]
enum Selector {
    /// With the path as it is written.
    Body(JsonPath, String),
    Header(String),
}

#[derive(Clone)]
enum Condition {
    Empty,
    Exists(bool),
    Is(String),
}

pub(super) struct Page<'a> {
    pub url: &'a Url,
    pub headers: &'a HeaderMap,
    /// Null unless a rule [reads it](Rules::reads_body).
    pub body: &'a Value,
}

/// The rest of `text`, if it starts with `word` in any letter case.
fn after<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.split_at_checked(word.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(word))
        .map(|(_, rest)| rest)
}

/// The name in `group.name` or `group['name']`.
fn named(text: &str, group: &str) -> Option<String> {
    let rest = after(text.trim(), group)?;
    let name = rest.strip_prefix('.').unwrap_or(rest);
    let quoted = name.strip_prefix("['").and_then(|name| name.strip_suffix("']"));
    Some(quoted.or(rest.strip_prefix('.'))?.to_owned()).filter(|name| !name.is_empty())
}

impl Target {
    fn parse(key: &str) -> Option<Self> {
        let [url, query, header] =
            ["AbsoluteUrl", "QueryParameters", "Headers"].map(|group| named(key, group));
        let is_variable = |name: &&String| name.starts_with('{') && name.ends_with('}');
        let variable = url.iter().chain(&query).chain(&header).find(is_variable).cloned();
        match variable {
            Some(variable) => Some(Self::Variable(variable)),
            None if after(key.trim(), "AbsoluteUrl").is_some_and(|rest| matches!(rest, "" | ".")) => {
                Some(Self::Url)
            }
            None => query.map(Self::Query).or(header.map(Self::Header)),
        }
    }
}

impl Selector {
    fn parse(text: &str) -> Option<Self> {
        let path = || JsonPath::parse(text).filter(|_| text.trim().starts_with('$'));
        named(text, "Headers").map(Self::Header).or_else(|| Some(Self::Body(path()?, text.trim().to_owned())))
    }

    fn find(&self, page: &Page) -> Option<Value> {
        match self {
            Self::Body(path, _) => path.find(page.body).map(std::borrow::Cow::into_owned),
            Self::Header(name) => Some(header_text(page.headers.get(name)?.as_bytes()).into()),
        }
    }

    fn written(&self) -> String {
        match self {
            Self::Body(_, text) => text.clone(),
            Self::Header(name) => format!("Headers.{name}"),
        }
    }

    fn last_name(&self) -> &str {
        match self {
            Self::Body(_, text) => match text.strip_suffix("']") {
                Some(rest) => rest.rsplit('\'').next().unwrap_or_default(),
                None => text.rsplit('.').next().unwrap_or_default(),
            },
            Self::Header(name) => name,
        }
    }
}

impl Next {
    fn parse(text: &str) -> Option<Self> {
        let Some(range) = after(text.trim(), "RANGE:") else { return Selector::parse(text).map(Self::From) };
        let [start, end, step] = range.split(':').map(str::trim).collect::<Vec<_>>()[..] else { return None };
        let end = if end.is_empty() { None } else { Some(end.parse().ok()?) };
        Some(Self::Range {
            start: start.parse().ok()?,
            end,
            step: step.parse().ok().filter(|step| *step != 0)?,
        })
    }
}

impl Condition {
    fn parse(text: &str) -> Option<Self> {
        match text.trim().to_lowercase().as_str() {
            "empty" => Some(Self::Empty),
            "exist" => Some(Self::Exists(true)),
            "nonexist" => Some(Self::Exists(false)),
            _ => after(text.trim(), "Const:").map(|constant| Self::Is(constant.to_owned())),
        }
    }

    fn holds(&self, found: Option<Value>) -> bool {
        match (self, found) {
            (Self::Exists(wanted), found) => found.is_some() == *wanted,
            (Self::Empty, found) => found.is_none_or(|found| ["", "[]", "{}"].contains(&&*to_text(&found))),
            (Self::Is(constant), Some(Value::Bool(flag))) => constant.eq_ignore_ascii_case(&flag.to_string()),
            (Self::Is(constant), found) => found.is_some_and(|found| to_text(&found) == **constant),
        }
    }
}

/// The target of the `Link` with `rel="next"`.
pub(super) fn next_link(headers: &HeaderMap) -> Option<&str> {
    let values = headers.get_all("link").into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split('<').skip(1)).find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        let relations = parameters
            .split([';', ','])
            .find_map(|parameter| after(parameter.trim(), "rel")?.trim().strip_prefix('='))?;
        relations.split(['"', ' ']).any(|relation| relation.eq_ignore_ascii_case("next")).then_some(target)
    })
}

impl Rules {
    pub fn from_settings(settings: &Properties) -> Self {
        let mut rules = Self::default();
        let mut follows_links = None;
        for key in settings.keys() {
            let text = settings.nonempty_text(key);
            let refuse =
                |remedy: &str| settings.invalid(key, format!("This is not a pagination rule. {remedy}"));
            if key.eq_ignore_ascii_case("supportRFC5988") {
                follows_links = settings.flag(key);
            } else if key.eq_ignore_ascii_case("MaxRequestNumber") {
                rules.most_requests = settings.integer(key, 1..=i64::MAX).map(|most| most as u64);
            } else if let Some(selector) = after(key, "EndCondition:") {
                match Selector::parse(selector).zip(text.as_deref().and_then(Condition::parse)) {
                    Some(end) => rules.ends.push(end),
                    None => refuse(
                        "An end condition has $.path or Headers.name, and then Empty, Exist, NonExist or Const:VALUE.",
                    ),
                }
            } else {
                match Target::parse(key).zip(text.as_deref().and_then(Next::parse)) {
                    Some(step) => rules.steps.push(step),
                    None => refuse(
                        "It sets AbsoluteUrl, QueryParameters.name or Headers.name to $.path, Headers.name or RANGE:START:END:STEP.",
                    ),
                }
            }
        }
        Self { follows_links: follows_links.unwrap_or(settings.keys().is_empty()), ..rules }
    }

    pub fn reads_body(&self) -> bool {
        self.steps.iter().any(|(_, next)| matches!(next, Next::From(Selector::Body(..))))
            || self.ends.iter().any(|(selector, _)| matches!(selector, Selector::Body(..)))
    }

    pub fn has_end_condition(&self) -> bool {
        !self.ends.is_empty()
    }

    /// Whether the requests are limited in number.
    pub fn is_bounded(&self) -> bool {
        self.most_requests.is_some()
            || self.steps.iter().any(|(_, next)| matches!(next, Next::Range { end: Some(_), .. }))
    }

    /// Whether it does nothing but follow what the server itself calls the next link.
    pub fn follows_next(&self) -> bool {
        match &self.steps[..] {
            [] => true,
            [(Target::Url, Next::From(selector))] => selector.written().to_lowercase().contains("next"),
            _ => false,
        }
    }

    /// Why the first page should not be taken for the only one, though the rules end at it. The
    /// page has rows in the array at `rows_path`.
    pub fn likely_mistake(&self, page: &Page, rows_path: Option<&str>) -> Option<String> {
        let holding: Vec<_> =
            self.ends.iter().filter(|(selector, condition)| condition.holds(selector.find(page))).collect();
        // An end that the server has stated settles it.
        if holding.iter().any(|(selector, _)| selector.find(page).is_some()) {
            return None;
        }
        let sources = self.steps.iter().filter_map(|(_, next)| match next {
            Next::From(selector) => Some((selector, false)),
            Next::Range { .. } => None,
        });
        let ends = holding
            .iter()
            .map(|(selector, condition)| (selector, self.counts() && matches!(condition, Condition::Empty)));
        sources.chain(ends).find_map(|(selector, may_mean_rows)| {
            let (name, found) = (selector.last_name(), selector.find(page));
            let is_blank = found.as_ref().is_some_and(|found| to_text(found).is_empty());
            let other = match found {
                // A server names no next page with a null, and on a first page no earlier one either.
                Some(_) if is_blank && name.to_lowercase().starts_with("prev") => likely_selector("next", page),
                Some(_) => None,
                None if may_mean_rows && !names_next_page(name) => {
                    rows_path.map(|path| format!("'{path}'")).or_else(|| likely_selector(name, page))
                }
                None => likely_selector(name, page),
            };
            Some(format!(
                "Page 1 has nothing at '{}', so 'paginationRules' would end there. Did you mean {}? To read one page only, set 'MaxRequestNumber' to 1.",
                selector.written(),
                other?
            ))
        })
    }

    /// Whether it goes on by counting, whatever the answers say.
    pub fn counts(&self) -> bool {
        !self.steps.is_empty() && self.steps.iter().all(|(_, next)| matches!(next, Next::Range { .. }))
    }

    /// The request with this number, from 0, which follows `last`. `None` after the last page.
    pub fn request(&self, first: &Call, number: u64, last: Option<&Page>) -> Option<Call> {
        if last.is_some_and(|page| {
            self.ends.iter().any(|(selector, condition)| condition.holds(selector.find(page)))
        }) {
            return None;
        }
        let mut values = Vec::new();
        for (target, next) in &self.steps {
            let value = match (next, last) {
                (Next::From(_), None) if matches!(target, Target::Variable(_)) => String::new(),
                (Next::From(_), None) => continue,
                (Next::From(selector), Some(page)) => {
                    Some(to_text(&selector.find(page)?).into_owned()).filter(|text| !text.is_empty())?
                }
                (Next::Range { start, end, step }, _) => {
                    let value = start.checked_add(step.checked_mul(number as i64)?)?;
                    end.is_none_or(|end| if *step > 0 { value <= end } else { value >= end })
                        .then(|| value.to_string())?
                }
            };
            values.push((target, value));
        }
        if let Some(page) = last.filter(|_| self.steps.is_empty()) {
            values.push((&Target::Url, next_link(page.headers).filter(|_| self.follows_links)?.to_owned()));
        }
        // A new URL comes first, since the other rules change it.
        values.sort_by_key(|(target, _)| (**target != Target::Url, !matches!(target, Target::Variable(_))));
        let mut call = first.clone();
        values.into_iter().for_each(|(target, value)| set(&mut call, target, &value, last));
        Some(call)
    }
}

fn set(call: &mut Call, target: &Target, value: &str, last: Option<&Page>) {
    match target {
        // What is no URL fails as it is sent, rather than ending the copy early.
        Target::Url => {
            call.url = last.and_then(|page| page.url.join(value).ok()).map_or(value.to_owned(), String::from)
        }
        Target::Header(name) => call.set_header(name, value),
        Target::Query(name) => {
            let (address, query) = call.url.split_once('?').unwrap_or((&call.url, ""));
            let is_other = |pair: &&str| {
                url::form_urlencoded::parse(pair.as_bytes()).next().is_some_and(|(own, _)| own != **name)
            };
            let own = format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
            call.url = format!(
                "{address}?{}",
                query.split('&').filter(is_other).chain([own.as_str()]).collect::<Vec<_>>().join("&")
            );
        }
        Target::Variable(name) => {
            call.url = call.url.replace(name, &gristmill_http::transport::escape(value));
            call.headers.iter_mut().for_each(|(_, own)| *own = own.replace(name, value));
            // Within a body it stands in JSON, where a value's quotes must not end a string.
            let quoted = Value::from(value).to_string();
            let body = call.body.as_deref().and_then(|body| std::str::from_utf8(body).ok());
            call.body = body.map(|body| body.replace(name, &quoted[1..quoted.len() - 1]).into());
        }
    }
}

#[cfg(test)]
mod tests {
    use gristmill_definitions::{Document, Inspection};
    use serde_json::json;

    use super::*;

    /// The second request's URL and headers, after this answer to the first.
    fn second(rules: Value, body: Value, header: (&'static str, &str)) -> Option<String> {
        let (document, inspection) = (Document::new("", rules), Inspection::new());
        let rules = Rules::from_settings(&inspection.open(&document));
        assert_eq!(inspection.finish(), []);
        let url = "http://a/b?n={n}&$skip=0";
        let first = Call {
            method: http::Method::GET,
            url: url.into(),
            headers: Vec::new(),
            body: None,
            timeout: Default::default(),
        };
        let headers = HeaderMap::from_iter([(header.0.parse().unwrap(), header.1.parse().unwrap())]);
        let call = rules.request(
            &first,
            1,
            Some(&Page { url: &url.parse().unwrap(), headers: &headers, body: &body }),
        )?;
        Some(call.headers.iter().fold(call.url, |text, (name, value)| format!("{text} {name}:{value}")))
    }

    #[test]
    fn each_documented_rule_gives_its_request() {
        let body = json!({"@odata.nextLink": "c?x", "at": "a&b", "none": null, "Data": [], "done": true});
        let link = ("link", "<http://a/0>; rel=prev, <http://a/2,3>; title=\"x\"; rel=\"next\"");
        let open = |end: &str, condition: &str| json!({"AbsoluteUrl.{n}": "RANGE:0::5", format!("EndCondition:{end}"): condition});
        for (rules, header, expected) in [
            (json!({"AbsoluteUrl": "$.['@odata.nextLink']"}), link, Some("http://a/c?x")),
            (json!({"AbsoluteUrl": "$.none"}), link, None),
            (json!({"QueryParameters['$skip']": "$.at"}), link, Some("http://a/b?n={n}&$skip=a%26b")),
            (json!({"Headers.from": "Headers['To']"}), ("to", "7"), Some("http://a/b?n={n}&$skip=0 from:7")),
            (json!({"QueryParameters.{n}": "RANGE:1:3:2"}), link, Some("http://a/b?n=3&$skip=0")),
            (json!({"QueryParameters.{n}": "RANGE:1:2:2"}), link, None),
            (json!({}), link, Some("http://a/2,3")),
            (json!({"supportRFC5988": "false"}), link, None),
            (open("$.data", "Empty"), link, None),
            (open("$.data", "NonExist"), link, Some("http://a/b?n=5&$skip=0")),
            (open("$.done", "Const:true"), link, None),
            (open("headers.Complete", "Const:1"), ("complete", "0"), Some("http://a/b?n=5&$skip=0")),
            (open("headers.Complete", "Exist"), ("complete", "0"), None),
        ] {
            assert_eq!(second(rules.clone(), body.clone(), header).as_deref(), expected, "{rules}");
        }
    }
}
