//! How a file is cut into blocks. Data Lake Gen2 makes one of each append.

use futures::{StreamExt, TryStreamExt};
use gristmill_connector_api::Error;
use gristmill_files::remote::{part_size, parts};
use gristmill_files::store::{Content, Upload};

const MOST_BLOCKS: usize = 50_000;
const BLOCKS_OF_A_SIZE: usize = 6000;

/// `first` is the size of the first blocks, unless the upload states one. 4 MiB allow 7.8 TiB.
pub(crate) fn blocks(upload: &Upload, content: Content, first: usize) -> Content {
    let (stated, path) = (upload.block_size, upload.path.clone());
    let blocks = parts(content, move |index| part_size(stated, first, BLOCKS_OF_A_SIZE, index));
    let mut indexes = 0..MOST_BLOCKS;
    let counted = move |block| {
        std::future::ready(indexes.next().map(|_| block).ok_or_else(|| {
            let message =
                format!("'{path}' needs more than the {MOST_BLOCKS} blocks that Azure takes. Divide it.");
            Error::user("BlockCountExceedsLimit", message)
        }))
    };
    blocks.and_then(counted).boxed()
}

/// Data Factory writes up to 50,000 blocks of 100 MiB, and Azure takes blocks of up to 4,000 MiB.
#[test]
fn blocks_grow_to_hold_what_data_factory_can_write() {
    for first in [4 << 20, 8 << 20] {
        for stated in [None, Some(1 << 20), Some(100 << 20)] {
            let sizes = (0..MOST_BLOCKS).map(|index| part_size(stated, first, BLOCKS_OF_A_SIZE, index));
            assert_eq!(sizes.clone().next(), stated.or(Some(first)));
            assert!(sizes.clone().all(|size| size <= 4000 << 20));
            assert!(sizes.sum::<usize>() > MOST_BLOCKS * (100 << 20));
        }
    }
}
