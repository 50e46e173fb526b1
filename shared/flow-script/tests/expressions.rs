//! Evaluates the cases in `expressions.txt`.

use gristmill_flow_script::evaluate;
use serde_json::Value;

#[test]
fn each_expression_has_its_value_or_its_error() {
    let value = |text| {
        evaluate(text, jiff::Timestamp::UNIX_EPOCH).map(|(value, _)| value).map_err(|error| error.to_string())
    };
    let fault = |line: &'static str| {
        let (found, is_right) = match (line.split_once(" => "), line.split_once(" !! ")) {
            (Some((text, wanted)), _) => {
                (value(text), value(text).ok() == Some(serde_json::from_str::<Value>(wanted).unwrap()))
            }
            (_, Some((text, part))) => (value(text), value(text).is_err_and(|error| error.contains(part))),
            _ => panic!("'{line}' is no case"),
        };
        (!is_right).then(|| format!("{line}, and not {found:?}"))
    };
    let cases =
        include_str!("expressions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    assert_eq!(cases.filter_map(fault).collect::<Vec<_>>(), [""; 0]);
}
