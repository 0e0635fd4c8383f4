//! `count` and `send` share the reader that these test.

use serde_json::{json, to_string_pretty};

use crate::{Folder, lines, text, utf16, view};

#[test]
fn files_as_people_save_them_count_the_same() {
    let events: Vec<_> = (0..3000).map(|user| view("ü", &format!("u{}", user % 7), user)).collect();
    let clean = lines(&events);
    let marked = format!("\u{feff}{clean}");
    let forms: [(&str, Vec<u8>); 11] = [
        ("bom", marked.clone().into()),
        ("utf-16le", utf16(&marked, u16::to_le_bytes)),
        ("utf-16be", utf16(&marked, u16::to_be_bytes)),
        ("crlf", clean.replace('\n', "\r\n").into()),
        ("cr", clean.replace('\n', "\r").into()),
        ("blank-lines", format!("\n\n{}", clean.replace('\n', "\n \t\n\n")).into()),
        ("unended", clean.trim_end().into()),
        (
            "pretty",
            events.iter().map(|event| to_string_pretty(event).unwrap() + "\n").collect::<String>().into(),
        ),
        ("wrapped", clean.replace(',', ",\n ").into()),
        ("array", json!(events).to_string().into()),
        ("pretty-array", to_string_pretty(&events).unwrap().into()),
    ];
    let expected = Folder::with(&[("e", &clean)]).json("count e");
    assert_eq!((&expected["events"], &expected["posts"][0]["viewers"]), (&json!(3000), &json!(7)));
    let folder = Folder::with(&forms);
    for (name, _) in forms {
        assert_eq!(folder.json(&format!("count {name}")), expected, "{name}");
    }
    assert_eq!(folder.stdout("count pretty --verdicts").lines().count(), 3000);
}

#[test]
fn a_bad_line_is_named_and_spoils_no_other() {
    for end in ["\n", "\r\n", "\r"] {
        let parts = [b"{\"a\":".to_vec(), vec![], view("a", "u", 0).to_string().into(), b"\xff\xfe".to_vec()];
        let folder = Folder::with(&[("e", parts.join(end.as_bytes()))]);
        assert_eq!(folder.json("count e")["countable"], 1);
        let said = text(&folder.run("count e").stderr);
        assert!(said.starts_with("e:1: ") && said.contains("\ne:4: "), "{said}");
    }
}

#[test]
fn other_kinds_of_file_are_refused_with_the_cause() {
    let folder = Folder::with::<Vec<u8>>(&[
        ("table", "post_id,user_id,timestamp\na,u,1\n".into()),
        ("packed", vec![0x1f, 0x8b, 8, 0]),
        ("unmarked", utf16("{}", u16::to_le_bytes)),
        ("cut", "[\n{\"post_id\": \"a\"},\n{\"post".into()),
        ("endless", vec![b'x'; 33 << 20]),
    ]);
    folder.refuses("count table", &["table: this looks like a table"]);
    folder.refuses("count packed", &["compressed"]);
    folder.refuses("count unmarked", &["UTF-8"]);
    folder.refuses("count cut", &["cut: ", "line 3"]);
    folder.refuses("count endless", &["endless:1: ", "32 MB"]);
    folder.refuses("count missing", &["missing: No such file"]);
}

#[test]
fn an_empty_file_has_no_events() {
    let folder = Folder::with(&[("empty", ""), ("array", "[]\n")]);
    assert_eq!(folder.json("count empty")["events"], 0);
    assert_eq!(folder.json("count array")["events"], 0);
}
