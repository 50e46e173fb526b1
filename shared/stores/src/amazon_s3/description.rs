//! The types and the settings of Amazon S3.

use gristmill_credentials::{AUTHENTICATION_TYPE, ENCRYPTED_CREDENTIAL};
use gristmill_definitions::description::{Address, Capability, Entra, Kind, Setting, StoreDescription};
use gristmill_files::settings as files;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Amazon S3",
    help: "Objects in Amazon S3, or in a store that has its interface.",
    linked_service_types: &["AmazonS3", "AmazonS3Compatible"],
    dataset_types: &["AmazonS3Object"],
    holds_files: true,
    location_type: Some("AmazonS3Location"),
    linked_service: &[LINKED_SERVICE],
    dataset: files::DATASET,
    source: Some(&[files::SOURCE]),
    sink: Some(&[files::SINK]),
    address: Address::Url("serviceUrl"),
    entra: Entra::Never,
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[],
};

const LINKED_SERVICE: &[Setting] = &[
    Setting::new("serviceUrl", Kind::Url, "The service's address.")
        .default("https://s3.amazonaws.com")
        .example("http://127.0.0.1:9000"),
    Setting::secret("accessKeyId", "The access key's id.").example("ID"),
    Setting::secret("secretAccessKey", "The access key's secret.").example(""),
    Setting::secret("sessionToken", "The token of temporary credentials."),
    Setting::flag("forcePathStyle", false, "Names the bucket in the path, and not in the host."),
    AUTHENTICATION_TYPE,
    ENCRYPTED_CREDENTIAL.ignored(),
];
