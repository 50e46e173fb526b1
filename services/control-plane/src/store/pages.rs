//! The pages that a copy's workers leave for its later steps. They are not read here.

use sqlx::{query, query_scalar};

use super::{Result, Store};
use crate::record::PageScope;

impl Store {
    /// It may be repeated.
    pub async fn put_page(&self, page_scope: &PageScope, id: &str, page: &str) -> Result<()> {
        let statement =
            "INSERT INTO pages (run_id, instance, id, sealed) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let insert = query(statement).bind(&page_scope.run_id).bind(&page_scope.instance).bind(id);
        self.write(insert.bind(self.seal.close(&page)?)).await.map(drop)
    }

    pub async fn page(&self, page_scope: &PageScope, id: &str) -> Result<Option<String>> {
        let found = query_scalar("SELECT sealed FROM pages WHERE run_id = $1 AND instance = $2 AND id = $3");
        let sealed: Option<String> = found
            .bind(&page_scope.run_id)
            .bind(&page_scope.instance)
            .bind(id)
            .fetch_optional(&self.pool)
            .await?;
        sealed.map(|sealed| self.seal.open(&sealed)).transpose()
    }
}
