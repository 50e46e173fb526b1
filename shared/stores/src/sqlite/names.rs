//! Tables of several schemas in one file. SQLite has no schemas, so `sales.Orders` is a table's whole
//! name, and `dbo.Orders` is `Orders`.

use gristmill_definitions::description::is_among;
use gristmill_sql::unquote;

use super::quote;

const DEFAULT_SCHEMAS: &[&str] = &["dbo", "public", "main"];
const BEFORE_A_TABLE: &[&str] = &["from", "join", "into", "update", "table", "view", "exists", "references"];

pub(super) fn table(schema: Option<&str>, table: &str) -> String {
    match schema {
        Some(schema) if !is_among(DEFAULT_SCHEMAS, schema) => format!("{schema}.{table}"),
        _ => table.to_owned(),
    }
}

/// The first token of `text`, and the name that it stands for if it is one.
fn token(text: &str) -> (&str, Option<String>) {
    let until = |end: &str| text[2..].find(end).map_or(text.len(), |at| at + 2 + end.len());
    let quoted = |close| {
        unquote(text, close).map_or((text.len(), None), |(name, rest)| (text.len() - rest.len(), Some(name)))
    };
    let (length, name) = match text.as_bytes() {
        [b'-', b'-', ..] => (until("\n"), None),
        [b'/', b'*', ..] => (until("*/"), None),
        [b'\'', rest @ ..] => {
            (rest.iter().position(|&byte| byte == b'\'').map_or(text.len(), |end| end + 2), None)
        }
        [b'"', ..] => quoted("\""),
        [b'`', ..] => quoted("`"),
        [b'[', ..] => quoted("]"),
        _ => match text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()) {
            0 => (text.chars().next().map_or(0, char::len_utf8), None),
            length => (length, Some(text[..length].to_owned())),
        },
    };
    (&text[..length], name)
}

/// The statements with each table under its name in the file, and with DELETE for TRUNCATE. All else stays.
pub(super) fn in_statements(text: &str) -> String {
    let (mut local, mut rest, mut before) = (String::new(), text, ["", ""]);
    while !rest.is_empty() {
        let (own, name) = token(rest);
        rest = &rest[own.len()..];
        let starts_a_table = is_among(BEFORE_A_TABLE, before[1]) && !is_among(&["distinct"], before[0]);
        let schema = name
            .filter(|name| is_among(DEFAULT_SCHEMAS, name) || (starts_a_table && !is_among(&["temp"], name)));
        let next = |text| token(str::trim_start(text));
        match (schema, rest.strip_prefix('.').map(token)) {
            (Some(schema), Some((written, Some(name)))) if before[1] != "." => {
                local.push_str(&quote(&table(Some(&schema), &name)));
                rest = &rest[1 + written.len()..];
            }
            _ if own.eq_ignore_ascii_case("truncate") && next(rest).0.eq_ignore_ascii_case("table") => {
                local.push_str("DELETE")
            }
            _ if own.eq_ignore_ascii_case("table") && before[1].eq_ignore_ascii_case("truncate") => {
                local.push_str("FROM")
            }
            _ => local.push_str(own),
        }
        if !own.trim().is_empty() && !own.starts_with("--") && !own.starts_with("/*") {
            before = [before[1], own];
        }
    }
    local
}

#[test]
fn only_the_names_of_tables_change() {
    for (written, local) in [
        (
            "select dbo.t.a from [dbo].[t] join sales.\"a b\" s on s.x = 1",
            "select `t`.a from `t` join `sales.a b` s on s.x = 1",
        ),
        (
            "TRUNCATE  TABLE stg.é; drop table if exists temp.x",
            "DELETE  FROM `stg.é`; drop table if exists temp.x",
        ),
        (
            "select 'from a.b''from c.d' -- from e.f\nfrom /* x */ g.h",
            "select 'from a.b''from c.d' -- from e.f\nfrom /* x */ `g.h`",
        ),
        (
            "select t.a is distinct from t.b, 1.5 from t where [x",
            "select t.a is distinct from t.b, 1.5 from t where [x",
        ),
    ] {
        assert_eq!(in_statements(written), local);
    }
}
