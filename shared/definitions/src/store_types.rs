//! What `isolation` and the overrides `skeleton` know of each type of linked service.

use gristmill_expression::same_name;

pub(crate) struct StoreType {
    names: &'static [&'static str],
    pub address: Address,
    pub entra: Entra,
    /// Its settings in a skeleton. A `$` marks a secret, which comes from the environment; any other
    /// setting has an example after its `=`.
    pub example: &'static str,
}

/// How its settings say where it is.
#[derive(Clone, Copy)]
pub(crate) enum Address {
    Folder,
    /// In this setting.
    Url(&'static str),
    /// A storage account's. A connection string needs this endpoint, or means Azure's own.
    Storage(&'static str),
    /// A server's name, in a setting or in a connection string.
    Server,
}

/// When it signs in with the worker's identity without being told to.
#[derive(Clone, Copy)]
pub(crate) enum Entra {
    Never,
    /// Unless it has one of these, as a setting or in its connection string.
    Without(&'static [&'static str]),
}

const STORAGE: Entra = Entra::Without(&["connectionString", "sasUri", "containerUri", "accountKey", "host"]);

const TYPES: [StoreType; 13] = [
    StoreType {
        names: &["AmazonS3", "AmazonS3Compatible"],
        address: Address::Url("serviceUrl"),
        entra: Entra::Never,
        example: "serviceUrl=http://127.0.0.1:9000 accessKeyId=ID $secretAccessKey",
    },
    StoreType {
        names: &["AzureBlobFS"],
        address: Address::Storage("BlobEndpoint"),
        entra: STORAGE,
        example: "url=https://ACCOUNT.dfs.core.windows.net $accountKey",
    },
    StoreType {
        names: &["AzureBlobStorage", "AzureStorage"],
        address: Address::Storage("BlobEndpoint"),
        entra: STORAGE,
        example: "$connectionString",
    },
    StoreType {
        names: &["AzureDataLakeStore"],
        address: Address::Url("dataLakeStoreUri"),
        entra: Entra::Without(&[]),
        example: "dataLakeStoreUri=https://ACCOUNT.azuredatalakestore.net/webhdfs/v1 tenant=TENANT servicePrincipalId=ID $servicePrincipalKey",
    },
    StoreType {
        names: &["AzureFileStorage"],
        address: Address::Storage("FileEndpoint"),
        entra: STORAGE,
        example: "$connectionString fileShare=SHARE",
    },
    StoreType {
        names: &["AzureFunction"],
        address: Address::Url("functionAppUrl"),
        entra: Entra::Never,
        example: "functionAppUrl=http://127.0.0.1:7071 $functionKey",
    },
    StoreType {
        names: &["AzureKeyVault"],
        address: Address::Url("baseUrl"),
        entra: Entra::Without(&[]),
        example: "baseUrl=https://VAULT.vault.azure.net tenant=TENANT servicePrincipalId=ID $servicePrincipalKey",
    },
    StoreType {
        names: &["AzurePostgreSql", "PostgreSql", "PostgreSqlV2"],
        address: Address::Server,
        entra: Entra::Never,
        example: "$connectionString",
    },
    StoreType {
        names: &["AzureSearch"],
        address: Address::Url("url"),
        entra: Entra::Without(&["key"]),
        example: "url=https://SERVICE.search.windows.net $key",
    },
    StoreType {
        names: &["AzureSqlDatabase", "AzureSqlDW", "AzureSqlMI", "SqlServer"],
        address: Address::Server,
        entra: Entra::Without(&["userName", "userId", "uid", "user"]),
        example: "$connectionString",
    },
    StoreType {
        names: &["AzureTableStorage"],
        address: Address::Storage("TableEndpoint"),
        entra: STORAGE,
        example: "$connectionString",
    },
    StoreType { names: &["FileServer"], address: Address::Folder, entra: Entra::Never, example: "host=data" },
    StoreType {
        names: &["HttpServer", "RestService"],
        address: Address::Url("url"),
        entra: Entra::Never,
        example: "url=http://127.0.0.1:8080 authenticationType=Anonymous",
    },
];

impl StoreType {
    pub fn named(name: &str) -> Option<&'static Self> {
        TYPES.iter().find(|own| own.names.iter().any(|known| same_name(known, name)))
    }
}
