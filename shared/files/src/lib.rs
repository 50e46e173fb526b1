//! Makes a source and a sink of any [`FileStore`](store::FileStore), in every format.

pub mod blocking;
mod connector;
mod dataset_path;
pub mod discard;
mod flow_sink;
mod flow_source;
mod location;
pub mod path;
mod planning;
mod ranged;
mod reading;
pub mod remote;
pub mod renaming;
mod rooted;
mod search;
mod selection;
mod series;
pub mod settings;
mod sink;
pub mod source;
pub mod store;
mod streamed;
pub mod uploads;
mod wildcard;
mod writing;

pub use connector::{FromLinkedService, connector, store_of};
pub use flow_sink::FlowFolder;
pub use flow_source::FlowFiles;
pub use location::folder_of;
pub use ranged::random_access;
pub use rooted::Rooted;
