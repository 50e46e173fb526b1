//! Functions of strings. A position counts characters, from 1.

use datafusion::arrow::datatypes::DataType::*;
use datafusion::arrow::datatypes::{Float64Type, Int32Type};
use datafusion::common::exec_err;
use datafusion::functions::{string, unicode};
use unicode_normalization::UnicodeNormalization;

use crate::function::Takes::{Any, Text, Whole};
use crate::function::{Arguments, Function};
use crate::kernel::Spans;
use crate::{Result, Typed, types};

const LONGEST_PADDING: i64 = 1 << 20;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("lower", &[Text], |given| given.native(string::lower(), Utf8)),
    Function::new("upper", &[Text], |given| given.native(string::upper(), Utf8)),
    Function::new("length", &[Text], |given| given.native(unicode::character_length(), Int32)),
    Function::new("ascii", &[Text], |given| given.native(string::ascii(), Int32)),
    Function::new("reverse", &[Text], |given| given.native(unicode::reverse(), Utf8)),
    Function::new("instr", &[Text, Text], |given| given.native(unicode::strpos(), Int32)),
    Function::new("startsWith", &[Text, Text], |given| given.native(string::starts_with(), Boolean)),
    Function::new("endsWith", &[Text, Text], |given| given.native(string::ends_with(), Boolean)),
    Function::new("levenshtein", &[Text, Text], |given| given.native(string::levenshtein(), Int32)),
    Function::new("translate", &[Text, Text, Text], |given| given.native(unicode::translate(), Utf8)),
    Function::new("substringIndex", &[Text, Text, Whole], |given| {
        given.native(unicode::substr_index(), Utf8)
    }),
    Function::new("trim", &[Text, Text], |given| given.native(string::btrim(), Utf8)).optional(1),
    Function::new("ltrim", &[Text, Text], |given| given.native(string::ltrim(), Utf8)).optional(1),
    Function::new("rtrim", &[Text, Text], |given| given.native(string::rtrim(), Utf8)).optional(1),
    Function::new("uuid", &[], |given| given.native(string::uuid(), Utf8)),
    Function::new("concat", &[Text], |given| {
        given.kernel(Utf8, |call| {
            let parts: Vec<_> = (0..call.arguments.len()).map(|index| call.texts(index)).collect();
            call.write_texts(|row, out| {
                parts.iter().try_for_each(|part| part(row).map(|text| out.push_str(text)))
            })
        })
    })
    .repeated(),
    Function::new("concatWS", &[Text, Any], concat_with_separator).repeated(),
    Function::new("replace", &[Text, Text, Text], |given| {
        given.or(2, "").kernel(Utf8, |call| {
            let [texts, old, new] = [0, 1, 2].map(|index| call.texts(index));
            call.make_texts(|row| {
                let (text, old, new) = (texts(row)?, old(row)?, new(row)?);
                Some(if old.is_empty() { text.to_owned() } else { text.replace(old, new) })
            })
        })
    })
    .optional(1),
    Function::new("substring", &[Text, Whole, Whole], |given| {
        part(given.or(2, i64::from(i32::MAX)), |text, from, count| {
            let start = if from < 0 { length(text) + from } else { (from - 1).max(0) };
            between(text, start, start.saturating_add(count))
        })
    })
    .optional(1),
    Function::new("left", &[Text, Whole], |given| part(given, |text, count, _| between(text, 0, count))),
    Function::new("right", &[Text, Whole], |given| {
        part(given, |text, count, _| between(text, length(text).saturating_sub(count), i64::MAX))
    }),
    Function::new("dropLeft", &[Text, Whole], |given| {
        part(given, |text, count, _| between(text, count, i64::MAX))
    }),
    Function::new("dropRight", &[Text, Whole], |given| {
        part(given, |text, count, _| between(text, 0, length(text).saturating_sub(count)))
    }),
    Function::new("lpad", &[Text, Whole, Text], |given| pad(given, true)),
    Function::new("rpad", &[Text, Whole, Text], |given| pad(given, false)),
    Function::new("locate", &[Text, Text, Whole], |given| {
        given.or(2, 1i64).kernel(Int32, |call| {
            let (parts, texts, starts) = (call.texts(0), call.texts(1), call.wholes(2));
            call.make_values::<Int32Type>(|row| {
                let Some(start) = starts(row) else { return Some(0) };
                let (part, rest) = (parts(row)?, between(texts(row)?, start.saturating_sub(1), i64::MAX));
                let found = if part.is_empty() {
                    Some(1)
                } else {
                    rest.find(part).map(|at| start + length(&rest[..at]))
                };
                Some(found.filter(|_| start > 0).unwrap_or(0) as i32)
            })
        })
    })
    .optional(1),
    Function::new("char", &[Whole], |given| {
        given.kernel(Utf8, |call| {
            let codes = call.wholes(0);
            call.write_texts(|row, out| {
                codes(row).map(|code| out.extend((code >= 0).then_some(char::from(code as u8))))
            })
        })
    }),
    Function::new("initCap", &[Text], |given| {
        rewrite(given, |text, out| {
            for word in text.to_lowercase().split_inclusive(' ') {
                let mut letters = word.chars();
                out.extend(letters.next().map(|first| {
                    Some(first.to_uppercase())
                        .filter(|own| own.len() == 1)
                        .and_then(|mut own| own.next())
                        .unwrap_or(first)
                }));
                out.extend(letters);
            }
        })
    }),
    Function::new("normalize", &[Text], |given| rewrite(given, |text, out| out.extend(text.nfd()))),
    Function::new("soundex", &[Text], |given| rewrite(given, soundex)),
    Function::new("jaroWinkler", &[Text, Text], |given| {
        given.kernel(Float64, |call| {
            let (left, right) = (call.texts(0), call.texts(1));
            call.make_values::<Float64Type>(|row| Some(strsim::jaro_winkler(left(row)?, right(row)?)))
        })
    }),
    Function::new("typeMatch", &[Text, Text], |given| {
        given.kernel(Boolean, |call| {
            let (kinds, families) = (call.texts(0), call.texts(1));
            call.make_flags(|row| Some(is_of_family(kinds(row)?, families(row)?)))
        })
    }),
];

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// From 0, and cut to what there is.
fn between(text: &str, start: i64, end: i64) -> &str {
    let offset = |position: i64| match usize::try_from(position) {
        Err(_) => 0,
        Ok(position) if position >= text.len() => text.len(),
        Ok(position) => text.char_indices().nth(position).map_or(text.len(), |(at, _)| at),
    };
    text.get(offset(start)..offset(end)).unwrap_or_default()
}

fn part(given: Arguments, take: fn(&str, i64, i64) -> &str) -> Result<Typed> {
    given.or(2, 0i64).kernel(Utf8, move |call| {
        let (texts, first, second) = (call.texts(0), call.wholes(1), call.wholes(2));
        call.make_texts(|row| Some(take(texts(row)?, first(row)?, second(row)?)))
    })
}

fn rewrite(given: Arguments, write: fn(&str, &mut String)) -> Result<Typed> {
    given.kernel(Utf8, move |call| {
        let texts = call.texts(0);
        call.write_texts(|row, out| texts(row).map(|text| write(text, out)))
    })
}

fn pad(given: Arguments, is_left: bool) -> Result<Typed> {
    given.kernel(Utf8, move |call| {
        let (texts, widths, fills) = (call.texts(0), call.wholes(1), call.texts(2));
        if (0..call.rows).any(|row| widths(row) > Some(LONGEST_PADDING)) {
            return exec_err!("lpad() and rpad() pad to at most {LONGEST_PADDING} characters.");
        }
        call.write_texts(|row, out| {
            let (text, width) = (texts(row)?, widths(row)?);
            let (kept, fill) = (between(text, 0, width), fills(row)?.chars().cycle());
            out.push_str(if is_left { "" } else { kept });
            out.extend(fill.take((width - length(kept)).max(0) as usize));
            out.push_str(if is_left { kept } else { "" });
            Some(())
        })
    })
}

/// It skips nulls, and takes the items of an array one by one.
fn concat_with_separator(mut given: Arguments) -> Result<Typed> {
    for index in 1..given.values.len() {
        let kind = if types::item_type(&given.kind(index)).is_some() { types::list(Utf8) } else { Utf8 };
        given = given.converting(index, &kind)?;
    }
    given.kernel(Utf8, |call| {
        use datafusion::arrow::array::{Array, AsArray};
        let separators = call.texts(0);
        let lists: Vec<_> =
            call.arguments.iter().map(|own| own.data_type().is_nested().then(|| Spans::of(own))).collect();
        call.write_texts(|row, out| {
            let (separator, mut joint) = (separators(row)?, "");
            for (argument, list) in call.arguments.iter().zip(&lists).skip(1) {
                let at = row.min(argument.len() - 1);
                let (texts, range) = list
                    .as_ref()
                    .map_or((argument, at..at + 1), |list| (&list.items, list.at(row).unwrap_or_default()));
                for at in range.filter(|&at| texts.is_valid(at)) {
                    out.extend([
                        std::mem::replace(&mut joint, separator),
                        texts.as_string::<i32>().value(at),
                    ]);
                }
            }
            Some(())
        })
    })
}

/// Text that does not start with a letter from A to Z stays as it is.
fn soundex(text: &str, out: &mut String) {
    /// H and W, with 7, do not part two letters of one sound.
    const SOUNDS: &[u8; 26] = b"01230127022455012623017202";
    let sound = |byte: u8| SOUNDS.get(usize::from(byte.to_ascii_uppercase().wrapping_sub(b'A'))).copied();
    let Some((first, mut last)) = text.bytes().next().and_then(|first| Some((first, sound(first)?))) else {
        return out.push_str(text);
    };
    let mut code = vec![first.to_ascii_uppercase()];
    for next in text.bytes().skip(1).map(|byte| sound(byte).unwrap_or(b'0')).filter(|&next| next != b'7') {
        code.extend((next != b'0' && next != last).then_some(next));
        last = next;
    }
    code.resize(4, b'0');
    out.extend(code.into_iter().map(char::from));
}

fn is_of_family(kind: &str, family: &str) -> bool {
    let plain = kind.split('(').next().unwrap_or_default();
    let is_integral = ["byte", "short", "integer", "long"].contains(&plain);
    let is_fractional = ["float", "double", "decimal"].contains(&plain);
    match family {
        "number" => is_integral || is_fractional,
        "integral" => is_integral,
        "fractional" => is_fractional,
        "datetime" => ["date", "timestamp"].contains(&plain),
        _ => family == kind || family == plain,
    }
}
