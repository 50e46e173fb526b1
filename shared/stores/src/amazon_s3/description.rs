//! The types and the settings of Amazon S3.

use gristmill_definitions::description::{Address, Capability, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Amazon S3",
    help: "Objects in Amazon S3, or in a store that has its interface.",
    linked_service_types: &["AmazonS3", "AmazonS3Compatible"],
    dataset_types: &["AmazonS3Object"],
    holds_files: true,
    location_type: Some("AmazonS3Location"),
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
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[],
};
