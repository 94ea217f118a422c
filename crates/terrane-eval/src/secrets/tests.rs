use super::*;

fn knowing(texts: &[&str]) -> Secrets {
    let secrets = Secrets::default();
    texts.iter().for_each(|text| secrets.learn(&Value::string(*text)));
    secrets
}

fn marked(text: &str) -> Value {
    Value::string(text).with_marks(Marks::SENSITIVE)
}

#[test]
fn a_secret_is_found_in_every_usual_spelling() {
    let secrets = knowing(&["p@ss \"Word\"<1>\n", "first-line\nsecond-line"]);
    for copy in [r#"p@ss \"Word\"<1>"#, r#"p@ss \"Word\"\u003c1\u003e"#, "p%40ss+%22Word%22%3C1%3E", "second-line"] {
        assert_eq!(secrets.hide(&format!("é{copy}é")), "é(sensitive value)é");
    }
    assert!(secrets.is_in_text("Zmlyc3QtbGluZQpzZWNvbmQtbGluZQ=="));
    assert_eq!(secrets.hide("id=Zmlyc3QtbGluZQpzZWNvbmQtbGluZQ==."), "id=(sensitive value).");
    assert!(!secrets.is_in_text("second-line"), "two scripts may share a line");
}

#[test]
fn what_is_everywhere_is_not_hidden() {
    let secrets = knowing(&["1", "true", "on", "admin", "4821", "value"]);
    let message = "1 true on administrator aws_iam_user.admin admin_role 148210 (sensitive value)";
    assert_eq!(secrets.hide(message), message);
    assert_eq!(secrets.hide("admin:4821."), "(sensitive value):(sensitive value).");
}

#[test]
fn a_mark_on_an_ordinary_or_public_text_hides_it_only_once_it_is_handed_back() {
    let secrets = Secrets::default();
    secrets.learn_from_object(&Value::object([("id", Value::string("vpc-0a1b2c3d"))]));
    let parameter = [("a", marked("vpc-0a1b2c3d")), ("b", marked("us-east-1")), ("c", marked("quince-4471"))];
    secrets.learn_from_object(&Value::object(parameter));
    assert_eq!(secrets.hide("vpc-0a1b2c3d us-east-1 quince-4471"), "vpc-0a1b2c3d us-east-1 (sensitive value)");
    secrets.learn_from_object(&Value::object([("input", marked("swordfish")), ("id", Value::string("a/swordfish"))]));
    assert!(secrets.is_in_text("swordfish"));
    secrets.learn_from_object(&Value::object([("prefix", marked("4821")), ("hex", Value::string("4821ab"))]));
    assert!(secrets.is_in_text("4821ab") && !secrets.is_in_text("4821cd"));
}

#[test]
fn what_is_released_is_shown_with_the_secrets_in_it() {
    let secrets = knowing(&["quince-4471"]);
    secrets.release(&Value::tuple([Value::string("me:quince-4471"), marked("quince-4471")]));
    assert_eq!(secrets.hide("me:quince-4471 you:quince-4471"), "me:quince-4471 you:(sensitive value)");
}

#[test]
fn the_index_finds_what_a_plain_search_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |lengths: Range<usize>| -> String {
        (0..random.usize(lengths)).map(|_| ['A', 'É'][random.usize(..2)]).collect()
    };
    for _ in 0..200 {
        let (texts, message): (Vec<String>, _) = ((0..8).map(|_| text(6..10)).collect(), text(0..40));
        let mut index = Index::default();
        texts.iter().for_each(|text| index.insert(text, Treatment::Hidden));
        let mut expected: Vec<Range<usize>> = Vec::new();
        for (start, _) in message.char_indices() {
            let longest = texts.iter().filter(|text| message[start..].starts_with(*text)).map(String::len).max();
            if expected.last().is_none_or(|last| last.end <= start) {
                expected.extend(longest.map(|length| start..start + length));
            }
        }
        assert_eq!(index.find(&message, Setting::Value), expected, "{texts:?} in {message}");
    }
}

#[test]
fn the_credentials_in_a_secret_are_secrets_and_its_settings_are_not() {
    let secrets = knowing(&[
        r#"{"engine":"postgres","password":"sword\"fish","other":"9f8e7d6c5b","deep":{"api_key":"k-1234567"}}"#,
        "mysql://admin:marjoram@db.internal/shop",
        "Server=db.internal;Pwd=tarragon;existingSecret=name-of-a-secret-elsewhere",
        "export PASSWORD=$FROM_VAULT",
    ]);
    for piece in ["sword\"fish", "x=9f8e7d6c5b", "k-1234567", "marjoram", "tarragon"] {
        assert!(secrets.is_in_text(piece), "{piece}");
    }
    let settings = "postgres mysql admin db.internal shop name-of-a-secret-elsewhere $FROM_VAULT";
    assert_eq!(secrets.hide(settings), settings);
}

#[test]
fn a_secret_that_is_cut_up_is_found() {
    let secrets = knowing(&["app|Zq8hunterXyz", "48213977"]);
    assert_eq!(secrets.hide("é Zq8hunterXy hunter Zq9hunterXy"), "é (sensitive value) hunter Zq9hunterXy");
    assert_eq!(secrets.hide("pin48213977 148213977"), "pin(sensitive value) 148213977");
    assert!(secrets.is_in_outline(&Value::tuple(["48", "21", "39", "77"].map(Value::string))));
    assert!(!secrets.is_in_outline(&Value::tuple(["open", "48213977"].map(Value::string))));
}

#[test]
fn a_release_covers_the_pieces_that_are_no_secrets_in_their_own_right() {
    let secrets = knowing(&["a://b:Zq8hunterXyz@c", "a://b:marjoram@c", "marjoram"]);
    secrets.release(&Value::tuple(["a://b:Zq8hunterXyz@c", "a://b:marjoram@c"].map(Value::string)));
    assert_eq!(secrets.hide("Zq8hunterXyz marjoram"), "Zq8hunterXyz (sensitive value)");
}
