use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn shown(mut value: Value) -> Value {
    hide_credentials(&mut value);
    serde_json::from_str(&value.to_string().replace(MASK, "§")).unwrap()
}

#[test]
fn credentials_are_found_within_texts() {
    // Each § stands for the secret, and then for its mask.
    for form in [
        "grant_type=x&client_secret=§&n=1",
        "password=§&user=me",
        "user%5Bpassword%5D=§&n=1",
        "Accept: a\r\nAuthorization: §\r\nCookie:§\n",
        "http://me:§@h:1/?api_key=§&access_token=§&zipcode=1&code=§&sv=1&amp;sig=§",
        "https://§@git.example/a",
        "https://a/b?key=§&X-Amz-Signature=§&pageToken=7",
        "https://hooks.slack.com/§",
        "Server=a;User ID=me;Password=§;Access Token = §;PWD={§}",
        "Password=§;User ID=me",
        "AccountName=a;AccountKey=§",
        "host=a password=§ user=me",
        "CREATE LOGIN a WITH PASSWORD = N'§'; alter role a password '§'; create user a identified by '§'",
        "<a><wsse:Password Type=\"text\">§</wsse:Password><token><![CDATA[§]]></token><b pwd=\"§\"/></a>",
        "{\"n\": @{item().n}, \"password\": \"§\"}",
        "{'user': 'me', 'apiKey': '§'}",
        "It answered 400. {\"echo\":\"{\\\"secret\\\":\\\"§\\\"}\"}",
        "curl -H \"x-api-key: §\" and Bearer § too",
        "Content-Disposition: form-data; name=\"password\"\r\n\r\n§\r\n--edge",
        "@concat('https://a/b?sig=§&n=', item().n)",
    ] {
        let mut value = json!(form.replace('§', "planted-0123456789"));
        assert!(hide_credentials(&mut value).iter().all(|found| found == "planted-0123456789"), "{form}");
        assert_eq!(value.as_str().unwrap().replace(MASK, "§"), form);
    }
    assert_eq!(
        shown(json!("Password=a&b c;Uid=me;Pwd='a;''b';Secret=a b&c")),
        "Password=§;Uid=me;Pwd='§';Secret=§"
    );
}

#[test]
fn ordinary_texts_and_expressions_are_left_whole() {
    for text in [
        "@concat('http://h:1/c?code=', pipeline().parameters.k, '&n=1')",
        "http://h:@{variables('port')}/c?code=@{pipeline().parameters.k}",
        "{\"password\": \"@{variables('word')}\",   \"n\": @{item()}}",
        "select a from t where code=1 and a.token=b.token and token = other and password=@word",
        "PartitionKey eq 'a' and partitionKey='b'",
        "items?key=customers&token={token}&continuationToken=abc",
        "abfss://container@account.dfs.core.windows.net/a",
        "{ \"partitionKey\":  \"a\" }",
        "a.json at $.typeProperties.password: 'password' was masked. Linked service 'Token': 'port' is wrong.",
        "Invalid token: it has expired",
    ] {
        assert_eq!(shown(json!(text)), text);
    }
}

#[test]
fn credentials_are_found_by_their_names_at_any_depth() {
    let input = |secret: &str| {
        json!({
            "source": {
                "additionalHeaders": {"X-Mill-Key": secret, "Accept": "a", "Idempotency-Key": "7"},
                "requestBody": json!({"user": {"password": secret}, "partitionKey": "p"}).to_string(),
                "paginationRules": {"Headers.Authorization": secret, "QueryParameters.token": "$.next", "EndCondition:$.token": "Empty"},
                "datasetSettings": {"typeProperties": {"additionalHeaders": format!("X-Mill-Key: {secret}")}},
            },
            "translator": {"columnMappings": {"password": "word"}, "mappings": [{"source": {"name": "password"}}]},
            "scripts": [{"parameters": [{"name": "pwd", "type": "String", "value": secret}, {"name": "id", "value": "7"}]}],
            "storedProcedureParameters": {"ApiKey": {"type": "String", "value": secret}},
            "returned": [{"key": "token", "value": {"type": "String", "content": secret}}],
            "any": {"type": "SecureString", "value": secret},
            "password": {"type": "AzureKeyVaultSecret", "secretName": "word", "store": {"referenceName": "Vault"}},
            "apikey": "@item().key",
            "useToken": true,
        })
    };
    for secret in ["planted", "@dmin"] {
        assert_eq!(shown(input(secret)), input("§"));
    }
    assert_eq!(shown(json!({"pwd": 1234})), json!({"pwd": "§"}));
}

#[test]
fn an_echo_is_masked_in_any_spelling() {
    let secrets = hide_credentials(
        &mut json!({"Authorization": "Bearer Größe/a+b c\"😀", "Cookie": "a=en; s=0123456789"}),
    );
    let redactor = Redactor::new(&secrets);
    for echo in [
        "GRÖSSE/A+B C\"😀",
        "Gr%C3%B6%C3%9Fe%2Fa%2Bb+c%22%F0%9F%98%80",
        "gr%25c3%25b6%25c3%259fe/a%252bb%2520c%2522😀",
        "Gr\\u00f6\\u00dfe\\/a+b c\\\"\\ud83d\\ude00",
        "Größe/a+b c&quot;😀",
        "0123456789",
    ] {
        assert_eq!(redactor.message(&format!("100% en ({echo}).")), format!("100% en ({MASK})."));
    }
    assert_eq!(redactor.message("It was cut: 01234567"), format!("It was cut: {MASK}"));
    let overlapping = ["abcd", "cdef", "ab", "abcdx"].map(String::from);
    assert_eq!(Redactor::new(&overlapping).message("ab abcdef abcdy"), format!("ab {MASK} {MASK}y"));
}

#[test]
fn of_a_connection_string_an_error_may_name_the_server_and_not_the_password() {
    let secrets =
        hide_credentials(&mut json!({"type": "SecureString", "value": "Server=db.example;Password=word"}));
    assert_eq!(
        Redactor::new(&secrets).message("db.example refused WORD"),
        format!("db.example refused {MASK}")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn any_text_can_be_masked(text in "(password|token|by|Bearer|://|name|CDATA|[=:;&?'\"<>/@{}\\\\ \né%N,]){0,14}") {
        let mut value = json!(text);
        let found = hide_credentials(&mut value);
        prop_assert!(found.is_empty() || value.as_str().unwrap().contains(MASK));
        Redactor::new(&found).message(&text);
    }

    #[test]
    fn no_secret_survives_its_url_encoding(secret in "[a-cé%+& \\\\4]{0,6}", before in "[%\\\\&4 ]{0,2}") {
        let secret = format!("q{secret}zz");
        let encoded: String = secret.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let redactor = Redactor::new([&secret]);
        prop_assert_eq!(redactor.message(&format!("{before}{}", secret.to_ascii_uppercase())), format!("{before}{MASK}"));
        prop_assert_eq!(redactor.message(&format!("({encoded})")), format!("({MASK})"));
    }
}
