//! S3 to Blob with metadata, beside rclone. A folder to Blob, beside azcopy.

use gristmill_tests::server::tool;
use gristmill_tests::{Factory, azurite, python};
use serde_json::{Value, json};

use crate::measure::{MOST_MIB, once, ours, race, report};

/// A bucket, and a factory that copies it to the container of the same name.
pub struct Migration {
    pub factory: Factory,
    name: String,
    digests: Value,
}

impl Migration {
    /// It has 16 KiB files and large ones.
    pub fn new(small: usize, large: usize, large_mib: usize) -> Self {
        let (factory, name) = (Factory::default(), azurite::unique_name());
        let digests = python::client("objects", &["fill", &name], &json!([small, large, large_mib]));
        let s3 = json!({"serviceUrl": std::env::var("TEST_S3").unwrap(), "accessKeyId": "mill", "secretAccessKey": "flour;power", "forcePathStyle": true});
        factory.store("S3", "AmazonS3Compatible", s3).store(
            "Blobs",
            "AzureBlobStorage",
            json!({"connectionString": azurite::connection_string()}),
        );
        factory.dataset("In", "Binary", "S3", json!({"location": {"bucketName": name}}));
        factory.dataset("Out", "Binary", "Blobs", json!({"location": {"container": name}}));
        factory.copy(json!({"source": {"storeSettings": {"recursive": true}}, "preserve": ["Attributes"]}));
        Self { factory, name, digests }
    }

    /// Also removes the container.
    pub fn check(&self, has_metadata: bool) {
        let found = python::client("objects", &["take", &self.name], &Value::Null);
        assert_eq!(found["digests"], self.digests);
        assert!(!has_metadata || found["owners"] == json!(["mill"]));
    }
}

/// The command that copies the bucket to `target`.
fn rclone(bucket: &str, target: &str) -> Vec<String> {
    let (program, s3) = (tool("rclone/bin/rclone"), std::env::var("TEST_S3").unwrap());
    let source = format!(
        ":s3,provider=Minio,access_key_id=mill,secret_access_key='flour;power',endpoint='{s3}':{bucket}"
    );
    [
        program.to_str().unwrap(),
        "copy",
        &source,
        target,
        "--transfers=16",
        "--metadata",
        "--no-check-dest",
        "--config=",
    ]
    .map(str::to_owned)
    .into()
}

fn beside_rclone(migration: &Migration) -> bool {
    let name = &migration.name;
    let container = format!(":azureblob,use_emulator=true,endpoint='{}':{name}", azurite::blob_endpoint());
    let [own, rclone] =
        race(3, [ours(&migration.factory), rclone(name, &container)], |index| migration.check(index == 0));
    let (speed, cpu) = (rclone.seconds / own.seconds, own.cpu / rclone.cpu);
    let line = format!(
        "S3 to Blob: {own} | rclone {rclone} | {speed:.2} times the speed, {cpu:.2} of its CPU (target 0.5)"
    );
    report(cpu <= 0.5 && own.mib <= MOST_MIB, line)
}

/// azcopy reads S3 only at Amazon's addresses, so both upload the bucket's files from a folder.
fn beside_azcopy(migration: &Migration) -> bool {
    let Migration { factory, name, .. } = migration;
    let folder = factory.local("objects").display().to_string();
    once(&rclone(name, &folder));
    factory.dataset("In", "Binary", "Local", json!({"location": {"folderPath": "objects"}}));
    factory.copy(json!({"source": {"storeSettings": {"recursive": true}}}));
    // It also gives a signature, which is for the container alone and cannot create it.
    let create_container = || python::client("blob", &["sas", name], &Value::Null);
    let signature = create_container();
    // Its command `copy` has no telemetry. Only `bench` asks the cloud's metadata address.
    let azcopy = [
        "env",
        &format!("HOME={}", factory.local("").display()),
        &format!("LD_LIBRARY_PATH={}", tool("libsecret/lib").display()),
        &tool("azcopy/node_modules/@azure-tools/azcopy-linux/dist/bin/azcopy_linux_amd64")
            .display()
            .to_string(),
        "copy",
        &folder,
        &format!("{}/{name}?{}", azurite::blob_endpoint(), signature.as_str().unwrap()),
        "--from-to=LocalBlob",
        "--recursive",
        "--as-subdir=false",
        "--check-length=false",
        "--log-level=NONE",
        "--skip-version-check",
    ]
    .map(str::to_owned);
    let [own, azcopy] = race(3, [ours(factory), azcopy.into()], |_| {
        migration.check(false);
        create_container();
    });
    let (speed, cpu) = (azcopy.seconds / own.seconds, own.cpu / azcopy.cpu);
    let line = format!(
        "folder to Blob: {own} | azcopy {azcopy} | {speed:.2} times the speed (azcopy ends up to 2 s after its work), {cpu:.2} of its CPU"
    );
    report(own.mib <= MOST_MIB, line)
}

pub fn s3_to_blob() -> bool {
    let migration = Migration::new(600, 2, 96);
    beside_rclone(&migration) & beside_azcopy(&migration)
}
