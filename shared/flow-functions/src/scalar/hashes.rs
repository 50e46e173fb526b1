//! Data Factory's hashes. Each takes the bytes of its arguments end to end, and nothing for a null.

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::DataType::*;
use datafusion::arrow::datatypes::*;
use md5::Digest;

use crate::cast::write_text;
use crate::function::Takes::{Any, Whole};
use crate::function::{Arguments, Function};
use crate::kernel::{Call, kernel};
use crate::{Result, Typed, call};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("md5", &[Any], |given| in_hexadecimal::<md5::Md5>("md5", given.values)).repeated(),
    Function::new("sha1", &[Any], |given| in_hexadecimal::<sha1::Sha1>("sha1", given.values)).repeated(),
    Function::new("sha2", &[Whole, Any], |mut given| match given.values.remove(0).as_integer() {
        Some(224) => in_hexadecimal::<sha2::Sha224>("sha224", given.values),
        Some(0 | 256) => in_hexadecimal::<sha2::Sha256>("sha256", given.values),
        Some(384) => in_hexadecimal::<sha2::Sha384>("sha384", given.values),
        Some(512) => in_hexadecimal::<sha2::Sha512>("sha512", given.values),
        _ => Err("The first argument of sha2() must be 0, 224, 256, 384 or 512.".to_owned()),
    })
    .repeated(),
    Function::new("crc32", &[Any], |given| {
        given.kernel(Int64, |call| {
            let mut bytes = Vec::new();
            call.make_values::<Int64Type>(|row| Some(crc32fast::hash(of_row(call, row, &mut bytes)).into()))
        })
    })
    .repeated(),
    Function::new("blake2b", &[Whole, Any], |given| call("hex", [blake2b(given)?])).repeated(),
    Function::new("blake2bBinary", &[Whole, Any], blake2b).repeated(),
];

fn in_hexadecimal<D: Digest>(name: &str, values: Vec<Typed>) -> Result<Typed> {
    kernel(name, values, Utf8, |call| {
        let (mut bytes, mut digits) = (Vec::new(), [0; 128]);
        call.write_texts(|row, out| {
            let digest = D::digest(of_row(call, row, &mut bytes));
            let digits = &mut digits[..digest.len() * 2];
            hex::encode_to_slice(digest, digits).ok()?;
            str::from_utf8(digits).ok().map(|text| out.push_str(text))
        })
    })
}

fn blake2b(mut given: Arguments) -> Result<Typed> {
    let bits = given.values.remove(0).as_integer().filter(|bits| (8..=512).contains(bits) && bits % 8 == 0);
    let bits = bits.ok_or_else(|| {
        format!("The first argument of {}() must be a multiple of 8, from 8 to 512.", given.name)
    })?;
    kernel(&format!("blake2b {bits}"), given.values, Binary, move |call| {
        let (mut bytes, mut hasher) = (Vec::new(), blake2b_simd::Params::new());
        hasher.hash_length(bits as usize / 8);
        call.make_bytes(|row| Some(hasher.hash(of_row(call, row, &mut bytes)).as_bytes().to_vec()))
    })
}

fn of_row<'a>(call: &Call, row: usize, bytes: &'a mut Vec<u8>) -> &'a [u8] {
    bytes.clear();
    call.arguments.iter().for_each(|array| append(array, row.min(array.len() - 1), bytes));
    bytes
}

/// Numbers are little-endian.
fn append(array: &dyn Array, row: usize, out: &mut Vec<u8>) {
    fn number<T: ArrowPrimitiveType<Native: ToByteSlice>>(array: &dyn Array, row: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(array.as_primitive::<T>().value(row).to_byte_slice());
    }
    match array.data_type() {
        _ if array.is_null(row) => {}
        Null => {}
        Utf8 => out.extend_from_slice(array.as_string::<i32>().value(row).as_bytes()),
        Binary => out.extend_from_slice(array.as_binary::<i32>().value(row)),
        Boolean => out.push(array.as_boolean().value(row).into()),
        Int8 => number::<Int8Type>(array, row, out),
        Int16 => number::<Int16Type>(array, row, out),
        Int32 => number::<Int32Type>(array, row, out),
        Int64 => number::<Int64Type>(array, row, out),
        Float32 => number::<Float32Type>(array, row, out),
        Float64 => number::<Float64Type>(array, row, out),
        Date32 => number::<Date32Type>(array, row, out),
        Timestamp(..) => number::<TimestampMicrosecondType>(array, row, out),
        Struct(_) => array.as_struct().columns().iter().for_each(|member| append(member, row, out)),
        List(_) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len()).for_each(|at| append(&items, at, out));
        }
        _ => {
            let mut text = String::new();
            write_text(array, row, &mut text);
            out.extend_from_slice(text.as_bytes());
        }
    }
}
