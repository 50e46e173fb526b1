//! What the other splits of a Copy do when it stops.

use gristmill_tests::proxy::eventually;
use gristmill_tests::{Factory, Runner};
use serde_json::json;

/// The splits are so short that the others are staging their files as the first fails.
#[test]
fn a_split_that_fails_leaves_no_staged_file_of_the_others() {
    let factory = Factory::default();
    factory.files("In", "Json", "in/", json!({})).files("Out", "Json", "out/", json!({}));
    for file in 0..8 {
        factory.put(&format!("in/{file}.json"), if file == 3 { "{\"a\": ?}" } else { "{\"a\": 1}" });
    }
    factory.copy(json!({"parallelCopies": 8}));
    for runner in Runner::both() {
        for _ in 0..12 {
            runner.run(&factory).failed_with(&["3.json"]);
        }
        eventually(|| factory.tree("").keys().all(|path| path.starts_with("in/")).then_some(()));
    }
}
