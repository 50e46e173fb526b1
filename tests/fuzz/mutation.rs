//! Ways to damage an input, and to make calls of functions.

use fastrand::Rng;

/// What parsers tend to stumble on.
const PIECES: [&str; 44] = [
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "'",
    "\"",
    "\\",
    ",",
    ";",
    "=",
    "@",
    "@{",
    "#",
    "$",
    "~>",
    "->",
    "/*",
    "?",
    ".",
    "-",
    "!",
    "\0",
    "\r",
    "\n",
    "\t",
    " ",
    "é",
    "İ",
    "𝄞",
    "\u{feff}",
    "0",
    "-1",
    "2147483647",
    "-2147483648",
    "9223372036854775807",
    "-9223372036854775808",
    "99999999999999999999999999999999999999999",
    "1e308",
    "1e-999",
    "null",
    "sep=",
    "%",
];
const LONGEST: usize = 256 << 10;

pub fn pick<'a, T>(random: &mut Rng, all: &'a [T]) -> &'a T {
    &all[random.usize(..all.len())]
}

fn span(random: &mut Rng, bytes: &[u8]) -> std::ops::Range<usize> {
    let start = random.usize(..=bytes.len());
    start..bytes.len().min(start + random.usize(..24))
}

/// One of the `seeds`, with parts dropped, repeated, or taken from another.
pub fn text(random: &mut Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = pick(random, seeds).clone();
    for _ in 0..random.usize(1..4) {
        let at = span(random, &bytes);
        let (at, new) = match random.u8(..20) {
            0..4 => (at, Vec::new()),
            4..10 => (at.start..at.start, pick(random, &PIECES).as_bytes().to_vec()),
            10..13 => {
                let start =
                    (at.start..bytes.len()).find(|at| bytes[*at].is_ascii_digit()).unwrap_or(at.start);
                let digits = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                (start..start + digits, pick(random, &PIECES[32..41]).as_bytes().to_vec())
            }
            13..17 => {
                let other = pick(random, seeds);
                (at, other[span(random, other)].to_vec())
            }
            17 => (at.start..at.start, bytes[at].repeat(*pick(random, &[2, 30, 1000, 20_000]))),
            18 => (at.start..bytes.len(), Vec::new()),
            _ => (at.start..at.start, vec![random.u8(..)]),
        };
        bytes.splice(at, new);
    }
    bytes.truncate(LONGEST);
    bytes
}

/// One of the `seeds` at its own length, since a file's parts are found by their places.
pub fn binary(random: &mut Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = pick(random, seeds).clone();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len() - 5);
        match random.u8(..4) {
            0 => bytes[at..at + 5].copy_from_slice(&[0xfe, 0xff, 0xff, 0xff, 0x07]),
            1 => bytes[at] ^= 1 << random.u8(..8),
            _ => bytes[at] = random.u8(..),
        }
    }
    bytes
}

/// A call of one of the `functions`, whose arguments are `values` or further calls.
pub fn call(random: &mut Rng, functions: &[&str], values: &[&str], depth: u32) -> String {
    let argument = |random: &mut Rng| match depth > 0 && random.u8(..5) == 0 {
        true => call(random, functions, values, depth - 1),
        false => (*pick(random, values)).to_owned(),
    };
    let arguments: Vec<_> =
        (0..*pick(random, &[0, 1, 1, 1, 2, 2, 2, 3, 3, 4])).map(|_| argument(random)).collect();
    format!("{}({})", pick(random, functions), arguments.join(", "))
}
