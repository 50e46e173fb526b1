//! Compresses a page with Snappy, and spares texts such as hashes and GUIDs the search for repeats.
//!
//! That search is slowest on them, since it finds many short matches that save next to nothing. Only the start that each
//! value shares with the one before it is then left out. That is Snappy too, and quicker to read as well.

use snap::raw::{Encoder, max_compress_len};

/// So much of a page shows what the search would save.
const SAMPLE: usize = 32 << 10;
/// Where the search leaves less than this share, it is quick, and worth its time.
const SHRINKS_WELL: f64 = 0.67;
/// How many times as large a page may be without it.
const MOST_GROWTH: f64 = 1.1;

const LENGTH: usize = size_of::<u32>();
const SHORTEST_COPY: usize = 4;
const LONGEST_COPY: usize = 64;

/// It gives the length of the result, with which `out` starts. If the page has texts, the first is at `texts`.
pub(super) fn compress(
    encoder: &mut Encoder,
    page: &[u8],
    texts: Option<usize>,
    out: &mut Vec<u8>,
) -> Result<usize, snap::Error> {
    if let Some((first, sample)) = texts.zip(page[page.len() / 2..].get(..SAMPLE)) {
        let searched = encoder.compress_vec(sample)?.len() as f64 / SAMPLE as f64;
        if searched > SHRINKS_WELL {
            without_shared_starts(page, first, out);
            if out.len() as f64 <= page.len() as f64 * searched * MOST_GROWTH {
                return Ok(out.len());
            }
        }
    }
    out.resize(out.len().max(max_compress_len(page.len())), 0);
    encoder.compress(page, out)
}

/// From `first` on, the page has values that each follow their length.
fn without_shared_starts(page: &[u8], first: usize, out: &mut Vec<u8>) {
    out.clear();
    out.reserve(max_compress_len(page.len()));
    prost::encoding::encode_varint(page.len() as u64, out);
    let (mut done, mut previous, mut start) = (0, first, first);
    while let Some(length) = page[start..].first_chunk() {
        let end = start + LENGTH + u32::from_le_bytes(*length) as usize;
        // Two lengths mostly differ in their first byte, if at all.
        let skipped = usize::from(page[start] != page[previous]);
        let pairs = page[start + skipped..end].iter().zip(&page[previous + skipped..start]);
        let shared = pairs.take(LONGEST_COPY).take_while(|(own, earlier)| own == earlier).count();
        if let (SHORTEST_COPY.., Ok(distance)) = (shared, u16::try_from(start - previous)) {
            push_literal(&page[done..start + skipped], out);
            push_copy(distance, shared as u8, out);
            done = start + skipped + shared;
        }
        (previous, start) = (start, end);
    }
    push_literal(&page[done..], out);
}

/// The tags are those of Snappy's `format_description.txt`.
fn push_literal(bytes: &[u8], out: &mut Vec<u8>) {
    match bytes.len().checked_sub(1) {
        None => {}
        Some(last @ ..60) => out.push((last as u8) << 2),
        Some(last @ ..256) => out.extend([60 << 2, last as u8]),
        Some(last) => out.extend([63 << 2].into_iter().chain((last as u32).to_le_bytes())),
    }
    out.extend_from_slice(bytes);
}

fn push_copy(distance: u16, length: u8, out: &mut Vec<u8>) {
    match (length, distance.to_le_bytes()) {
        (..12, [low, high @ ..8]) => out.extend([high << 5 | (length - 4) << 2 | 1, low]),
        (_, [low, high]) => out.extend([(length - 1) << 2 | 2, low, high]),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use snap::raw::Decoder;

    use super::*;

    fn page(texts: impl IntoIterator<Item = String>) -> Vec<u8> {
        texts
            .into_iter()
            .flat_map(|text| [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat())
            .collect()
    }

    /// Its size beside that after a search.
    fn growth(page: &[u8]) -> f64 {
        let (mut encoder, mut out) = (Encoder::new(), Vec::new());
        let length = compress(&mut encoder, page, Some(0), &mut out).unwrap();
        assert!(Decoder::new().decompress_vec(&out[..length]).unwrap() == page);
        length as f64 / encoder.compress_vec(page).unwrap().len() as f64
    }

    #[test]
    fn only_texts_that_hardly_shrink_are_spared_the_search() {
        let hash = |row: u64| row.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_pow(3);
        let hashes = page((0..4000).map(|row| format!("id {:016x}{:016x}", hash(row), hash(!row))));
        assert!(growth(&hashes) > 1.0 && growth(&hashes) <= MOST_GROWTH);
        for ending in ["@example.org", " has been sent to the address that was given"] {
            assert_eq!(growth(&page((0..4000).map(|row| format!("{:016x}{ending}", hash(row))))), 1.0);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 500, ..ProptestConfig::default() })]

        #[test]
        fn the_library_reads_every_page_back(
            levels in prop::collection::vec(any::<u8>(), 0..70),
            texts in prop::collection::vec(
                (0..70usize, "[ab\0]{0,3}", prop_oneof![9 => Just(0), 3 => 0..300usize, 1 => 1970..2050usize, 1 => 65_460..65_540usize]),
                0..12,
            ),
        ) {
            let texts = texts.into_iter().map(|(start, middle, end)| "s".repeat(start) + &middle + &"e".repeat(end));
            let (page, mut out) = ([&levels[..], &page(texts)].concat(), vec![1, 2, 3]);
            without_shared_starts(&page, levels.len(), &mut out);
            prop_assert!(Decoder::new().decompress_vec(&out).unwrap() == page);
        }
    }
}
