//! Compiles the protos without a system `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=gristmill");
    let files = ["access", "catalog", "runs", "runtimes", "sink_writer", "studio", "transformer", "triggers"]
        .map(|name| format!("gristmill/v1/{name}.proto"));
    let mut builder = tonic_prost_build::configure().bytes(".gristmill.v1").btree_map(".gristmill.v1");
    // These are stored with a run, or travel as a task's JSON.
    for stored in [
        "Failure",
        "Progress",
        "Checkpoint",
        "RunOptions",
        "CopyPlan",
        "InvokedBy",
        "ActivityError",
        "StoreObject",
        "Column",
        "ActivityOutline",
        "Dependency",
        "Sample",
    ] {
        let derive = "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default)]";
        builder = builder.message_attribute(format!(".gristmill.v1.{stored}"), derive);
    }
    builder =
        builder.enum_attribute(".gristmill.v1.TokenRole", "#[derive(serde::Serialize, serde::Deserialize)]");
    let unless_empty = r#"#[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]"#;
    builder = builder.field_attribute(".gristmill.v1.Progress.rows_of_steps", unless_empty);
    // These may hold secrets.
    builder = builder.skip_debug(
        ["Task", "Scheduler", "File", "FileEdit", "DraftFile", "TypedSecret"]
            .map(|name| format!(".gristmill.v1.{name}")),
    );
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files(files)?;
    let descriptors = std::path::Path::new(&std::env::var("OUT_DIR")?).join("descriptors.bin");
    std::fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    Ok(builder.compile_fds(compiler.file_descriptor_set())?)
}
