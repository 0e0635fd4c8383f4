use crate::{Folder, utf16};

const OFFSETS: &str = r#"{"post_id":"007","views":1200,"viewers":0}
{"post_id":"ü,b","views":-5,"viewers":-2}
"#;

#[test]
fn spreadsheets_and_json_give_the_same_offsets() {
    let forms: [(&str, Vec<u8>); 7] = [
        ("plain", "post_id,views,viewers\n007,1200,0\n\"ü,b\",-5,-2".into()),
        (
            "excel",
            "\u{feff}Post ID,Title,Views,Viewers,\r\n007,x,\"1,200\",,\r\n,,,,\r\n\"ü,b\",y,-5.0,-2,\r\n"
                .into(),
        ),
        ("european", "sep=;\nOld counts;;\n\nviewers;post_id;views\n0;007;1.200,00\n-2;ü,b;-5\n".into()),
        (
            "unicode",
            utf16("\u{feff}post\tviews\tviewers\r\n007 \t 1200\t\r\nü,b\t-5\t-2\r\n", u16::to_le_bytes),
        ),
        ("lines", OFFSETS.into()),
        ("array", format!("[{}]", OFFSETS.replacen('\n', ",", 1)).into()),
        ("loose", OFFSETS.replace("1200,\"viewers\":0", "\"1200\",\"title\":[]").into()),
    ];
    let folder = Folder::with(&forms);
    for (name, _) in forms {
        assert_eq!(folder.stdout(&format!("adjust --dry-run --file {name}")), OFFSETS, "{name}");
    }
}

#[test]
fn every_mistake_is_named_with_its_line_and_nothing_goes_out() {
    let rows = b"post_id,views\r\na,1\r\n\r\nb,1.5\r\n,3\r\na,2\r\nc,1,200\r\n\xfc,1\r\nd,\r\nTotal,9\r\n";
    let mistakes = [
        "f:4: views \"1.5\"",
        "f:5: the post id is empty",
        "f:6: the same post is at f:2",
        "f:7: there are more cells",
        "f:8: this is not UTF-8",
        "f:9: the post has neither",
        "f:10: this looks like a row of totals",
    ];
    Folder::with(&[("f", rows)]).refuses("adjust --dry-run --file f", &mistakes);
}

#[test]
fn a_file_that_does_not_say_what_its_numbers_are_is_refused() {
    let folder = Folder::with(&[
        ("bare", "a,1,2\n"),
        ("json", r#"{"post_id":"a","veiws":1}"#),
        ("none", "post_id,views"),
    ]);
    folder.refuses("adjust --dry-run --file bare", &["post_id,views,viewers"]);
    folder.refuses("adjust --dry-run --file json", &["json:1: the post has neither"]);
    folder.refuses("adjust --dry-run --file none", &["no posts"]);
}

#[test]
fn one_post_takes_a_negative_offset_and_is_tidied_as_nazar_would() {
    let folder = Folder::with(&[("r", "event.tidy_urls = true"), ("c", "nazar.rules = 'r'")]);
    let printed = folder.stdout("adjust https://a.example/p/?x=1 --views -40 --dry-run --config c");
    assert_eq!(printed, "{\"post_id\":\"/p\",\"views\":-40,\"viewers\":0}\n");
    folder.refuses("adjust a --dry-run", &["--views"]);
}
