//! HTTP's dates.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// The time in any of the three forms that RFC 9110 asks a client to read.
pub fn http_time(text: &str) -> Option<Timestamp> {
    let usual = jiff::fmt::rfc2822::DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text);
    usual.ok().or_else(|| {
        let mut forms = ["%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"].into_iter();
        Offset::UTC.to_timestamp(forms.find_map(|form| DateTime::strptime(form, text.trim()).ok())?).ok()
    })
}

#[test]
fn a_date_is_read_in_each_form_or_is_unknown() {
    for text in
        ["Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"]
    {
        assert_eq!(http_time(text), "1994-11-06T08:49:37Z".parse().ok(), "{text}");
    }
    assert_eq!(["", "0", "yesterday", "Sun, 31 Nov 1994 08:49:37 GMT"].map(http_time), [None; 4]);
}
