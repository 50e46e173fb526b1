//! The types and the settings of Amazon S3.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Amazon S3",
    help: "",
    linked_service_types: &["AmazonS3", "AmazonS3Compatible"],
    dataset_types: &["AmazonS3Object"],
    holds_files: true,
    linked_service: &[
        &[
            Setting::text("serviceUrl", "").example("http://127.0.0.1:9000"),
            Setting::text("accessKeyId", "").example("ID"),
            Setting::secret("secretAccessKey", "").example(""),
        ],
        &[],
    ],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Url("serviceUrl"),
    entra: Entra::Never,
};
