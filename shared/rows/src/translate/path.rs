//! The JSON paths of a mapping: `$.a[0].b`, `$['a'][0]['b']`, or either without the `$`.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    /// Whether it starts at the record, rather than at an element of the collection.
    pub(super) rooted: bool,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Name(String),
    Index(usize),
}

const DEEPEST: usize = 64;

impl Path {
    pub fn of_name(name: &str) -> Self {
        Self { rooted: true, steps: vec![Step::Name(name.to_owned())] }
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step, Step::Name(own) if gristmill_expression::same_name(own, name)))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let after_root =
            text.strip_prefix('$').filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        let mut rest = after_root.unwrap_or(text);
        let mut steps = Vec::new();
        while !rest.is_empty() {
            rest = rest.strip_prefix('.').unwrap_or(rest);
            let (step, after) = if let Some(quoted) = rest.strip_prefix("['") {
                quoted.split_once("']").map(|(name, after)| (Step::Name(name.replace("\\'", "'")), after))?
            } else if let Some(quoted) = rest.strip_prefix("[\"") {
                quoted.split_once("\"]").map(|(name, after)| (Step::Name(name.to_owned()), after))?
            } else if let Some(index) = rest.strip_prefix('[') {
                let (index, after) = index.split_once(']')?;
                (Step::Index(index.trim().parse().ok()?), after)
            } else {
                let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                (Step::Name(Some(name).filter(|name| !matches!(*name, "" | "*"))?.to_owned()), after)
            };
            steps.push(step);
            rest = after;
        }
        (steps.len() <= DEEPEST).then_some(Self { rooted: after_root.is_some(), steps })
    }

    pub fn single_name(&self) -> Option<&str> {
        match self.steps.as_slice() {
            [Step::Name(name)] => Some(name),
            _ => None,
        }
    }

    /// A name matches in another letter case where no member has it exactly.
    pub fn find<'a>(&self, start: &'a Value) -> Option<&'a Value> {
        self.steps.iter().try_fold(start, |value, step| match step {
            Step::Name(name) => {
                gristmill_expression::member(value.as_object()?, name).map(|(_, found)| found)
            }
            Step::Index(index) => value.get(index),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_spellings_reach_the_same_value() {
        let record = json!({"a.b": 1, "city": [{"name": "Gent"}]});
        for text in ["$.city[0].name", "$['city'][0]['name']", "city[0].Name", "['city'][0][\"name\"]"] {
            assert_eq!(Path::parse(text).unwrap().find(&record), Some(&json!("Gent")), "{text}");
        }
        assert_eq!(Path::parse("$['a.b']").unwrap().find(&record), Some(&json!(1)));
        for text in ["$.a[*]", "$..a", "$['a", "$.*"] {
            assert_eq!(Path::parse(text), None, "{text}");
        }
    }
}
