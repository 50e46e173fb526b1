//! The engines behind TDS, and where their T-SQL differs.

use gristmill_connector_api::Result;
use gristmill_rows::InterimType;

use super::decode::texts;
use super::encode;
use super::session::Session;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Engine {
    SqlServer,
    Babelfish,
    /// A dedicated pool.
    Synapse,
    /// A Fabric Warehouse.
    Fabric,
}

impl Engine {
    /// The server is asked, since any type of linked service can lead to any of them.
    pub async fn of(session: &mut Session) -> Result<Self> {
        let rows =
            session.query("SELECT @@VERSION, CAST(SERVERPROPERTY('EngineEdition') AS int)", &[]).await?;
        let [version, edition] = rows.first().map(texts).unwrap_or_default();
        Ok(match edition.as_str() {
            _ if version.starts_with("Babelfish") => Self::Babelfish,
            "6" => Self::Synapse,
            "11" => Self::Fabric,
            _ => Self::SqlServer,
        })
    }

    /// A warehouse has no triggers, checks, nested transactions or application locks.
    pub fn is_warehouse(self) -> bool {
        matches!(self, Self::Synapse | Self::Fabric)
    }

    /// Ends the SELECT of an INSERT, so that identities follow `column`. A warehouse refuses that (error 104381).
    pub fn in_order_of(self, column: &str) -> String {
        if self.is_warehouse() { String::new() } else { format!("ORDER BY {column}") }
    }

    /// The type of a new column. Fabric's text is UTF-8, and its times have six decimals and no offset.
    pub fn column_type(self, kind: InterimType) -> String {
        use InterimType as Kind;
        match (self, kind) {
            (Self::Fabric, Kind::String | Kind::Json | Kind::Mixed | Kind::Null) => "varchar(max)".to_owned(),
            (Self::Fabric, Kind::Byte) => "smallint".to_owned(),
            (Self::Fabric, Kind::DateTime | Kind::DateTimeOffset) => "datetime2(6)".to_owned(),
            (Self::Fabric, Kind::TimeSpan) => "time(6)".to_owned(),
            _ => encode::type_name(kind),
        }
    }

    /// Follows a new table's columns. Synapse's default, a columnstore, holds no nvarchar(max), and
    /// only a distributed temporary table of Fabric's can fill another table.
    pub fn storage(self, is_temporary: bool) -> &'static str {
        match self {
            Self::Synapse => "WITH (HEAP)",
            Self::Fabric if is_temporary => "WITH (DISTRIBUTION = ROUND_ROBIN)",
            _ => "",
        }
    }

    /// Makes an empty temporary table of some `columns` of `table`.
    pub fn copy_columns(self, temporary: &str, columns: &str, table: &str) -> String {
        match self {
            Self::Fabric => format!(
                "CREATE TABLE {temporary} {} AS SELECT TOP 0 {columns} FROM {table}",
                self.storage(true)
            ),
            _ => format!("SELECT TOP 0 {columns} INTO {temporary} FROM {table}"),
        }
    }

    /// Starts an upsert into the table that `@P1` names. Two at once could each miss the other's new
    /// key, so they take turns. In a warehouse, the UPDATE locks the whole table.
    pub fn upsert_lock(self) -> &'static str {
        if self.is_warehouse() {
            return "";
        }
        "DECLARE @status int, @lock nvarchar(255); SET @lock = N'gristmill upsert ' + CAST(OBJECT_ID(@P1) AS nvarchar(20));
        EXEC @status = sp_getapplock @Resource = @lock, @LockMode = 'Exclusive';
        IF @status < 0 THROW 50000, 'The upsert could not wait for another into the same table.', 1;"
    }
}

/// One request that runs `statements` in a transaction, and `keeps` or undoes them. The server needs
/// nothing more from the client to end it, so a frozen worker holds no lock.
pub(super) fn in_transaction(statements: &str, keeps: bool) -> String {
    let end = if keeps { "COMMIT" } else { "ROLLBACK" };
    format!(
        "BEGIN TRY BEGIN TRANSACTION; {statements}; {end} TRANSACTION; END TRY
        BEGIN CATCH IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION; THROW; END CATCH"
    )
}
