//! Which names say that their value is a credential. Letter case and punctuation do not count.

const ENDINGS: [&str; 17] = [
    "accesssignature",
    "assertion",
    "authorization",
    "basicauth",
    "cookie",
    "cookies",
    "credential",
    "credentials",
    "jwt",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "pfx",
    "pwd",
    "secret",
    "secrets",
];
/// As endings, these would also match ordinary words.
const WHOLE: [&str; 7] = ["auth", "bearer", "dbpass", "pass", "sas", "sig", "userpass"];
/// What stands before `key` in a credential. Most keys only identify a row.
const KEYS: [&str; 20] = [
    "access",
    "account",
    "admin",
    "api",
    "app",
    "application",
    "auth",
    "consumer",
    "encryption",
    "function",
    "functions",
    "license",
    "master",
    "principal",
    "private",
    "secret",
    "shared",
    "signing",
    "storage",
    "subscription",
];
/// What stands before `token` where it only marks a position.
const POSITIONS: [&str; 11] = [
    "continuation",
    "cursor",
    "delta",
    "idempotency",
    "next",
    "page",
    "pagination",
    "paging",
    "resume",
    "skip",
    "sync",
];

fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}

/// In lower case, and without what may follow the word that matters, as in `password2` and `secretValue`.
fn stem(name: &str) -> String {
    let letters = name.bytes().filter(u8::is_ascii_alphabetic);
    let mut stem: String = letters.map(|letter| char::from(letter.to_ascii_lowercase())).collect();
    let rest = ["value", "header", "string"].iter().find_map(|word| stem.strip_suffix(word));
    stem.truncate(rest.unwrap_or(&stem).len());
    stem
}

fn is_credential_stem(stem: &str) -> bool {
    if let Some(start) = stem.strip_suffix("token") {
        !ends_with_any(start, &POSITIONS)
    } else if let Some(start) = stem.strip_suffix("key") {
        ends_with_any(start, &KEYS)
    } else {
        ends_with_any(stem, &ENDINGS) || WHOLE.contains(&stem)
    }
}

pub fn is_credential(name: &str) -> bool {
    is_credential_stem(&stem(name))
}

/// Services make up their own headers to sign in with, and few other headers have such names.
pub(super) fn is_credential_header(name: &str) -> bool {
    let stem = stem(name);
    let is_ordinary = ends_with_any(&stem, &["partitionkey", "rowkey", "idempotencykey", "cachekey"]);
    is_credential_stem(&stem)
        || (ends_with_any(&stem, &["key", "auth", "authentication", "signature", "session", "sessionid"])
            && !is_ordinary)
}

#[test]
fn a_credential_s_name_is_told_from_an_ordinary_one() {
    let credentials = "password PASSWORD_2 dbPwd x-api-key apiKey Ocp-Apim-Subscription-Key client_secret \
        access_token Authorization Proxy-Authorization Set-Cookie AccountKey secretValue authHeader user[password]";
    assert_eq!(credentials.split_whitespace().find(|name| !is_credential(name)), None);
    let ordinary = "partitionKey rowKey key primaryKey customerKey keys secretName tokenEndpoint token_type \
        pageToken continuationToken $skiptoken maxTokens author bypass authenticationType value zipcode";
    assert_eq!(ordinary.split_whitespace().find(|name| is_credential(name)), None);
    assert!(["X-Mill-Key", "X-Auth", "X-Hub-Signature-256"].into_iter().all(is_credential_header));
    assert!(
        !["Idempotency-Key", "x-ms-documentdb-partitionkey", "Accept"].into_iter().any(is_credential_header)
    );
}
