use crate::Folder;

#[test]
fn one_run_lists_the_mistakes_of_both_files() {
    let rules =
        "[[rule]]\nname = 'repeat'\nkind = 'repeat'\nwindow = '10'\n[[rule]]\nname = 'x'\nkind = 'bot'\n";
    let folder = Folder::with(&[("r.toml", rules), ("c.toml", "[kafka]\nbroker = 'x'")]);
    folder.refuses(
        "check --config c.toml --rules r.toml",
        &["kafka.broker", "r.toml:4:", "r.toml:7:", "3 mistakes"],
    );
}

#[test]
fn the_rules_own_tests_are_run() {
    let case = |expect| {
        format!("[[test]]\nname = 'plain'\nevent = {{ post_id = 'a', user_id = 'u' }}\nexpect = '{expect}'")
    };
    let folder = Folder::with(&[("right", case("countable")), ("wrong", case("bot"))]);
    assert_eq!(folder.json("check --rules right")["tests_passed"], 1);
    folder.refuses("check --rules wrong", &["plain", "1 mistake"]);
}

#[test]
fn rules_without_a_repeat_pass_with_a_remark() {
    let report = Folder::with(&[("r", "[[rule]]\nname = 'bot'\nkind = 'bots'")]).json("check --rules r");
    assert_eq!(report["ok"], true);
    assert!(report["remarks"][0].as_str().unwrap().contains("repeat"));
}

#[test]
fn the_schema_is_printed_for_the_configured_keyspace() {
    let cql = Folder::with(&[("c", "namespace = 'blog'")]).stdout("init --print --config c");
    assert!(cql.contains("CREATE KEYSPACE") && cql.contains(r#""blog".posts"#), "{cql}");
}
