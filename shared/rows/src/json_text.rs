//! Parses a record's JSON, which may hold half of a character.

use serde_json::Value;

/// A text that was cut within a surrogate pair is valid JSON, and no valid text. Its half becomes U+FFFD.
pub(crate) fn parse(json: &[u8]) -> Option<Value> {
    serde_json::from_slice(json).or_else(|_| serde_json::from_slice(&without_halves(json))).ok()
}

fn without_halves(json: &[u8]) -> Vec<u8> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut at) = (json.to_vec(), 0);
    while let Some(found) = json.get(at..).and_then(|rest| rest.iter().position(|&byte| byte == b'\\')) {
        at += found;
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at += 6,
            (Some(0xd800..0xe000), _) => mended[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
        at += 2;
    }
    mended
}

#[test]
fn only_half_of_a_pair_is_replaced() {
    let json = br#"["cut \ud83d", "\ude00\ud83d\ude00", "\\ud83d"]"#;
    assert_eq!(parse(json).unwrap(), serde_json::json!(["cut \u{fffd}", "\u{fffd}😀", "\\ud83d"]));
}
