//! Numbers as ledgers and reports write them: `5.00-`, `(33.52)`, `$1,234.50` or `−5`.

use std::borrow::Cow;

/// The text with an ordinary sign at its start, and without a currency symbol. Other text is unchanged.
#[inline]
pub(super) fn plain(text: &str) -> Cow<'_, str> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    match [digits.first(), digits.last()].into_iter().flatten().all(u8::is_ascii_digit) {
        true => text.into(),
        false => undecorated(text).map_or(text.into(), Cow::Owned),
    }
}

fn is_currency(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20cf}' | '￡' | '￥' | '￦')
}

/// `None` unless what surrounds the digits is at most one sign and one currency symbol.
fn undecorated(text: &str) -> Option<String> {
    let start = text.find(|c: char| c.is_ascii_digit() || c == '.' || c == ',')?;
    let (digits, after) = text[start..].split_at(text[start..].rfind(|c: char| c.is_ascii_digit())? + 1);
    let around = [&text[..start], after];
    let [before, after] = around.map(|part| part.replace(|c: char| c.is_whitespace() || is_currency(c), ""));
    let sign = match (before.as_str(), after.as_str()) {
        ("" | "+", "") | ("", "+") => "",
        ("-" | "−", "") | ("", "-" | "−") | ("(", ")") => "-",
        _ => return None,
    };
    (text.matches(is_currency).count() <= 1).then(|| [sign, digits].concat())
}

#[test]
fn one_sign_and_one_symbol_are_taken_off() {
    for (text, expected) in [
        ("5.00-", "-5.00"),
        ("($33.52)", "-33.52"),
        ("-$1,234.50", "-1,234.50"),
        ("1 234,5 €", "1 234,5"),
        ("−5", "-5"),
        ("$.5", ".5"),
    ] {
        assert_eq!(plain(text), expected);
    }
    for text in ["-5-", "(5", "(-5)", "$5$", "5%", "5 kg", "NaN", "1e5", "-", ""] {
        assert_eq!(plain(text), text);
    }
}
