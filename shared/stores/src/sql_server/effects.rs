//! Whether a batch may change data. SQL Server tells only an administrator, so its words are read.

/// From the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    Reads,
    /// With statements of its own.
    Writes,
    /// It calls a procedure, or manages a transaction.
    Calls,
}

const WRITING: [&str; 9] =
    ["insert", "update", "delete", "merge", "into", "truncate", "create", "alter", "drop"];
const CALLING: [&str; 4] = ["exec", "execute", "commit", "rollback"];
/// Any other first word names a procedure.
const OPENING: [&str; 9] = ["select", "with", "declare", "set", "if", "begin", "use", "print", "waitfor"];

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_@#$".contains(c)
}

/// In lower case, without comments and strings. A quoted name is its quote and its first character.
fn words(mut rest: &str) -> Vec<String> {
    let mut words = Vec::new();
    while let Some(first) = rest.chars().next() {
        let until = |end: &str| rest[1..].find(end).map_or(rest.len(), |at| 1 + at + end.len());
        let length = match first {
            '-' if rest.starts_with("--") => until("\n"),
            '/' if rest.starts_with("/*") => gristmill_sql::block_comment(rest),
            '\'' => until("'"),
            '[' | '"' => {
                words.push(rest.chars().take(2).collect());
                gristmill_sql::unquote(rest, if first == '[' { "]" } else { "\"" })
                    .map_or(rest.len(), |(_, after)| rest.len() - after.len())
            }
            _ if is_in_word(first) => {
                let length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
                words.push(rest[..length].to_lowercase());
                length
            }
            _ => first.len_utf8(),
        };
        rest = &rest[length..];
    }
    words
}

impl Action {
    pub fn of(batch: &str) -> Self {
        let words = words(batch);
        let of_word = |(index, word): (usize, &String)| {
            let mut later = words[index + 1..].iter().map(String::as_str);
            let target =
                || later.clone().find(|word| !["table", "into", "from", "if", "exists"].contains(word));
            let is_temporary = |name: &str| name.trim_start_matches(['[', '"']).starts_with(['#', '@']);
            match word.as_str() {
                word if CALLING.contains(&word) => Self::Calls,
                word if WRITING.contains(&word) && target().is_some_and(is_temporary) => Self::Reads,
                word if WRITING.contains(&word) => Self::Writes,
                "next" if later.next() == Some("value") => Self::Writes,
                word if index == 0 && !OPENING.contains(&word) => Self::Calls,
                _ => Self::Reads,
            }
        };
        words.iter().enumerate().map(of_word).max().unwrap_or(Self::Reads)
    }
}

#[test]
fn only_words_outside_quotes_and_comments_count() {
    let reads = [
        "select [update], \"delete\", 'it''s exec' from t -- drop t\n /* /* */ insert */",
        ";with c as (select 1 as updated) select * from c",
        "drop table if exists #t; select a into #t from b; update [#t] set a = 1; select * from #t",
        "(select 1) union (select 2)",
    ];
    assert_eq!(reads.map(Action::of), [Action::Reads; 4]);
    let writes =
        ["UPDATE jobs SET a = 1 OUTPUT inserted.*", "select a into [b] from c", "select next value for s"];
    assert_eq!(writes.map(Action::of), [Action::Writes; 3]);
    assert_eq!(["dbo.claim 1", "[claim]", "select 1; EXEC('x')"].map(Action::of), [Action::Calls; 3]);
}
