//! Every test that needs a server, the binary or a client that is not ours. One binary, since
//! linking is slow.

// A test's helpers should stop it on a failure, as the test itself may.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod conformance;
mod manual;
mod stories;

/// These take minutes, and tests start in the order of their names.
mod at_length {
    use super::stories::{faults, table, watermark};

    #[test]
    fn two_hundred_runs_under_faults() {
        faults::two_hundred_runs_lose_nothing_while_parts_die();
    }

    #[test]
    fn a_hundred_thousand_entities() {
        table::a_hundred_thousand_entities_of_every_type_go_table_to_table_unchanged();
    }

    #[test]
    fn twenty_kills() {
        watermark::twenty_kills_lose_no_row_and_copy_none_twice();
    }
}
