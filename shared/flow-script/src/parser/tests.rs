use super::{expression, library, script};

fn refusal(text: &str) -> String {
    script("f", text).err().unwrap().to_string()
}

#[test]
fn an_error_has_its_line_and_column() {
    assert_eq!(
        refusal("source() ~> a\na derive(x = 1 +) ~> b"),
        "Line 2, column 17: Write an expression here."
    );
    assert_eq!(
        refusal("source(output(é as text)) ~> a"),
        "Line 1, column 20: Write a type, such as string, integer or decimal(10,2) here."
    );
    assert_eq!(refusal("a filter(x == 'b) ~> c"), "Line 1, column 16: This string has no closing '.");
    assert_eq!(refusal("source()"), "Line 1, column 9: The text ends where it needs '~>'.");
}

#[test]
fn a_script_past_a_limit_is_refused() {
    let deep =
        |start: &str, end: &str| format!("a filter({}1{}) ~> b", start.repeat(100_000), end.repeat(100_000));
    let kinds = format!("source(output(a as string{})) ~> a", "[]".repeat(100_000));
    let parse = move || {
        [deep("(", ")"), deep("!", ""), deep("", "+1"), deep("", "[1]"), deep("\"{", "}\""), kinds]
            .map(|text| refusal(&text))
    };
    let refusals = std::thread::Builder::new().stack_size(16 << 20).spawn(parse).unwrap().join().unwrap();
    assert!(refusals.iter().all(|refusal| refusal.contains("more than 200 levels")), "{refusals:?}");
    assert!(refusal(&" ".repeat(5 << 20)).contains("larger than 4 MiB"));
}

#[test]
fn no_word_is_reserved() {
    let text = "parameters{ as as decimal (5) } source(output(source as date 'd', {a b} as [string,(x as long[])])) ~> parameters
        parameters, b@c join(as == date, joinType:'left')~> join@(x, y)";
    let parsed = script("f", text).unwrap();
    assert_eq!(
        (parsed.parameters.len(), &parsed.steps[1].inputs[1], parsed.steps[1].outputs.len()),
        (1, &"b@c".to_owned(), 2)
    );
    assert_eq!(
        library("l", "f(integer, string[]) as string = /* c */ i2[i1],\ng() as long = 1L").unwrap().len(),
        2
    );
}

#[test]
fn no_text_makes_it_panic() {
    let parts = [
        "(", ")", "[", "]", "{", "}", "'", "\"", "`", "\\", "\\u00", "é", "1", ".", "e", "-", "->", "$", "#",
        "@", ":", "=", "?", " as ", ",", "/*", "0x",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let texts = (0..20_000)
        .map(|_| (0..random.usize(..9)).map(|_| parts[random.usize(..parts.len())]).collect::<String>());
    assert!(texts.filter(|text| expression("e", text).is_ok()).count() > 100);
}
