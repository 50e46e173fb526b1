//! Character sets, Base64, hexadecimal and escapes.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use datafusion::arrow::datatypes::DataType::*;
use encoding_rs::{EncoderResult, Encoding};

use crate::function::Takes::{Bytes, Text};
use crate::function::{Arguments, Function};
use crate::java::escapes::Escapes;
use crate::kernel::kernel;
use crate::{Result, Typed, call};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("encode", &[Text, Text], |given| {
        given.or(1, "UTF-8").checking(1, Charset::named)?.kernel(Binary, |call| {
            let (texts, charsets) = (call.texts(0), call.compiled(1, Charset::named)?);
            call.make_bytes(|row| Some(charsets.at(row)?.encode(texts(row)?)))
        })
    })
    .optional(1),
    Function::new("decode", &[Bytes, Text], |given| {
        given.or(1, "UTF-8").checking(1, Charset::named)?.kernel(Utf8, |call| {
            let (bytes, charsets) = (call.bytes(0), call.compiled(1, Charset::named)?);
            call.make_texts(|row| Some(charsets.at(row)?.decode(bytes(row)?)))
        })
    })
    .optional(1),
    Function::new("toBase64", &[Bytes, Text], |given| {
        let [bytes, charset] = given.or(1, "UTF-8").take()?;
        let bytes =
            if charset.as_text() == Some("UTF-8") { bytes } else { call("encode", [bytes, charset])? };
        kernel("toBase64", vec![bytes], Utf8, |call| {
            let bytes = call.bytes(0);
            call.write_texts(|row, out| bytes(row).map(|bytes| BASE64.encode_string(bytes, out)))
        })
    })
    .optional(1),
    Function::new("fromBase64", &[Text, Text], |given| {
        let [text, charset] = given.or(1, "UTF-8").take()?;
        let bytes = kernel("fromBase64", vec![text], Binary, |call| {
            let texts = call.texts(0);
            call.make_bytes(|row| BASE64.decode(texts(row)?.replace(['\r', '\n'], "")).ok())
        })?;
        call("decode", [bytes, charset])
    })
    .optional(1),
    Function::new("hex", &[Bytes], |given| {
        given.kernel(Utf8, |call| {
            let bytes = call.bytes(0);
            call.make_texts(|row| bytes(row).map(hex::encode))
        })
    }),
    Function::new("unhex", &[Text], |given| {
        given.kernel(Binary, |call| {
            let texts = call.texts(0);
            call.make_bytes(|row| {
                texts(row).and_then(|text| hex::decode("0".repeat(text.len() % 2) + text).ok())
            })
        })
    }),
    Function::new("escape", &[Text, Text], |given| escapes(given, Escapes::escape)),
    Function::new("unescape", &[Text, Text], |given| escapes(given, Escapes::unescape)),
];

fn escapes(given: Arguments, write: fn(Escapes, &str, &mut String)) -> Result<Typed> {
    given.checking(1, Escapes::named)?.kernel(Utf8, move |call| {
        let (texts, formats) = (call.texts(0), call.compiled(1, Escapes::named)?);
        call.write_texts(|row, out| {
            formats.at(row).zip(texts(row)).map(|(format, text)| write(*format, text, out))
        })
    })
}

/// The library follows browsers, which have neither the first two nor write the third.
enum Charset {
    /// The characters up to this one, as one byte each.
    Narrow(char),
    Utf16 {
        is_little_endian: bool,
        has_mark: bool,
    },
    Other(&'static Encoding),
}

impl Charset {
    fn named(name: &str) -> Result<Self> {
        let utf16 = |is_little_endian, has_mark| Self::Utf16 { is_little_endian, has_mark };
        Ok(match name.to_uppercase().as_str() {
            "US-ASCII" => Self::Narrow('\x7f'),
            "ISO-8859-1" => Self::Narrow('\u{ff}'),
            "UTF-16" => utf16(false, true),
            "UTF-16BE" => utf16(false, false),
            "UTF-16LE" => utf16(true, false),
            _ => Self::Other(
                Encoding::for_label(name.as_bytes())
                    .ok_or_else(|| format!("'{name}' is no character set. Write one such as 'UTF-8'."))?,
            ),
        })
    }

    /// As in Java, a character that it lacks becomes a question mark.
    fn encode(&self, mut text: &str) -> Vec<u8> {
        match *self {
            Self::Narrow(last) => {
                text.chars().map(|own| if own <= last { own as u8 } else { b'?' }).collect()
            }
            Self::Utf16 { is_little_endian, has_mark } => {
                let units =
                    (has_mark && !text.is_empty()).then_some(0xfeff).into_iter().chain(text.encode_utf16());
                units.flat_map(if is_little_endian { u16::to_le_bytes } else { u16::to_be_bytes }).collect()
            }
            Self::Other(encoding) => {
                let (mut encoder, mut bytes) =
                    (encoding.new_encoder(), Vec::with_capacity(text.len() * 4 + 16));
                while let (EncoderResult::Unmappable(_), read) =
                    encoder.encode_from_utf8_to_vec_without_replacement(text, &mut bytes, true)
                {
                    bytes.push(b'?');
                    text = &text[read..];
                }
                bytes
            }
        }
    }

    fn decode(&self, bytes: &[u8]) -> String {
        match *self {
            Self::Narrow(last) => bytes
                .iter()
                .map(|&byte| Some(char::from(byte)).filter(|&own| own <= last).unwrap_or('\u{fffd}'))
                .collect(),
            Self::Utf16 { is_little_endian: true, .. } => encoding_rs::UTF_16LE.decode(bytes).0.into_owned(),
            Self::Utf16 { .. } => encoding_rs::UTF_16BE.decode(bytes).0.into_owned(),
            Self::Other(encoding) => encoding.decode_without_bom_handling(bytes).0.into_owned(),
        }
    }
}
