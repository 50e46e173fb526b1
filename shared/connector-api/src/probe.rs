//! Looks at a store without a dataset.

use async_trait::async_trait;

use crate::{Context, Result};

#[async_trait]
pub trait Probe: Send + Sync {
    /// Makes the least request that proves the address and the credentials. It changes nothing.
    async fn test(&self, context: &Context) -> Result<()>;
}

#[async_trait]
pub trait Lister: Send + Sync {
    async fn list(&self, context: &Context, listing: &Listing) -> Result<Vec<Listed>>;
}

#[derive(Clone, Debug)]
pub enum Listing {
    Databases,
    Tables,
    /// A procedure, named as SQL would name it.
    ParametersOf(String),
}

/// What does not apply is empty.
#[derive(Clone, Debug)]
pub struct Listed {
    pub schema: String,
    pub name: String,
    /// `Table` or `View`, or a parameter's type in the store's own words.
    pub kind: String,
    /// `Input`, `Output` or `InputOutput`.
    pub direction: String,
}
