use serde_json::json;

use super::*;
use crate::deferred;

fn problems(value: Value, read: impl FnOnce(&Properties)) -> Vec<(String, Severity)> {
    let document = Document::new("f.json", value);
    let inspection = Inspection::new();
    read(&inspection.open(&document));
    inspection.finish().into_iter().map(|p| (p.path, p.severity)).collect()
}

#[test]
fn quoted_numbers_and_any_letter_case_are_read() {
    let value = json!({"Ordinal": "1", "mode": "MERGE", "wait": "60:00:00", "on": true});
    let found = problems(value, |p| {
        assert_eq!(p.integer("ordinal", 1..=9), Some(1));
        assert_eq!(p.choice("mode", &[("merge", 7)]), Some(7));
        assert_eq!(p.timespan("wait"), Some(Duration::from_secs(60 * 3600)));
        assert_eq!(p.flag("on"), Some(true));
    });
    assert_eq!(found, []);
}

#[test]
fn every_problem_is_found_in_one_pass() {
    let value = json!({"size": 0, "inner": {"magic": 1, "cleared": null}, "list": 3});
    let found = problems(value, |p| {
        p.integer("size", 1..=9);
        p.objects("list");
        p.object("inner").required_text("name");
    });
    let expected = [
        ("$.size", Severity::Invalid),
        ("$.list", Severity::Invalid),
        ("$.inner.name", Severity::Invalid),
        ("$.inner.magic", Severity::Unsupported),
    ];
    assert_eq!(found, expected.map(|(path, severity)| (path.to_owned(), severity)));
}

#[test]
fn a_description_gives_defaults_ranges_and_what_is_required_or_ignored() {
    const SETTINGS: Settings = &[&[
        Setting::new("size", Kind::Integer(0, 9), "").default("4").zero_is_unset(),
        Setting::text("region", "").ignored(),
        Setting::text("name", "").required(),
        Setting::object(
            "inner",
            "",
            &[&[Setting::flag("on", true, ""), Setting::text("path", "").required()]],
        ),
    ]];
    let read = |value, size| {
        problems(value, |p| {
            p.describe(SETTINGS).text("name");
            assert_eq!((p.number("size"), p.object("inner").is_on("on")), (Some(size), true));
        })
    };
    assert_eq!(read(json!({"name": "a", "size": 0, "region": "west"}), 4), []);
    assert_eq!(read(json!({"name": "a", "Size": "9"}), 9), []);
    let expected = ["$.name", "$.size", "$.inner.path"].map(|path| (path.to_owned(), Severity::Invalid));
    assert_eq!(read(json!({"size": 10, "inner": {"on": true}}), 4), expected);
}

#[test]
fn a_deferred_value_is_present_and_blameless() {
    let found = problems(json!({"name": deferred(), "inner": deferred()}), |p| {
        assert!(p.has("name"));
        assert_eq!(p.required_text("name"), None);
        assert_eq!(p.object("inner").object("deeper").required_text("x"), None);
    });
    assert_eq!(found, []);
}
