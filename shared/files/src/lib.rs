//! Makes a source and a sink of any [`FileStore`](store::FileStore), in every format.

pub mod bridge;
mod choosing;
mod connector;
mod dataset_path;
mod location;
pub mod path;
mod planning;
mod reading;
pub mod remote;
mod selection;
mod series;
pub mod settings;
mod sink;
pub mod source;
pub mod store;
mod uploads;
mod wildcard;
mod writing;

pub use connector::{FromLinkedService, connector};
