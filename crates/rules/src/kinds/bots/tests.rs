use super::is_bot;

const DESKTOP: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36";
const IPHONE: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_2 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/22C9";

fn android(model: &str, tail: &str) -> String {
    format!(
        "Mozilla/5.0 (Linux; Android 15; {model}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 \
         Mobile Safari/537.36{tail}"
    )
}

#[track_caller]
fn assert_all(bot: bool, agents: &[&str]) {
    let wrong: Vec<_> = agents.iter().filter(|agent| is_bot(agent) != bot).collect();
    assert!(wrong.is_empty(), "is_bot should be {bot} for {wrong:#?}");
}

#[test]
fn a_program_that_says_what_it_does_is_a_bot() {
    assert_all(
        true,
        &[
            "Mozilla/5.0 (compatible; Googlebot/2.1)",
            "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko); compatible; GPTBot/9.9",
            &format!("{DESKTOP} PelicanCrawler/3"),
            &format!("{DESKTOP} Heron Link Preview"),
            &format!("{DESKTOP} EgretMonitor/1.0"),
            &format!("{DESKTOP} Stork-User/1.0"),
            &android("Pixel 9; wv", " Ibisbot/1.0"),
            &DESKTOP.replace("Chrome", "HeadlessChrome"),
        ],
    );
}

#[test]
fn a_contact_address_marks_a_bot() {
    assert_all(
        true,
        &[
            &format!("{DESKTOP} (+https://heron.example/about)"),
            &format!("{DESKTOP} (ops@example.org)"),
            &format!("{DESKTOP} heron.io"),
        ],
    );
}

#[test]
fn a_name_where_a_browser_has_none_marks_a_bot() {
    assert_all(
        true,
        &[
            "Mozilla/5.0 (Windows NT 10.0) (compatible; Heron/1.0)",
            &DESKTOP.replace("like Gecko", "like Gecko; Heron"),
        ],
    );
}

#[test]
fn an_agent_that_names_no_browser_or_device_is_a_bot() {
    assert_all(true, &["curl/8.9.0", "Wget/1.24 (linux-gnu)", "axios/1.9", "Heron/2.0", "Mozilla/5.0", "鷺"]);
}

#[test]
fn browsers_old_and_new_are_people() {
    assert_all(
        false,
        &[
            DESKTOP,
            IPHONE,
            &DESKTOP.to_lowercase(),
            &format!("{DESKTOP} FastestBrowser/4.0"),
            "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0",
            "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; .NET CLR 3.5.1; .NET4.0C)",
            "Opera/9.80 (J2ME/MIDP; Opera Mini/7.1; U; sw) Presto/2.8 Version/11.10",
            "Lynx/2.9.2 libwww-FM/2.14",
        ],
    );
}

#[test]
fn a_phone_may_be_called_anything() {
    for model in ["CUBOT KINGKONG 9", "Robot X1 Build/AB1", "Spider 5G", "Scanpad 7", "tab.io"] {
        assert_all(false, &[&android(model, "")]);
    }
    assert_all(false, &[&android("P80; wv", " Instagram 400.0 Android (35/15; CUBOT; P80)")]);
}

#[test]
fn native_apps_and_their_built_in_browsers_are_people() {
    assert_all(
        false,
        &[
            "okhttp/4.12.0",
            "Dalvik/2.1.0 (Linux; U; Android 15; Pixel 9 Build/AB1)",
            "PriceChecker/12 CFNetwork/3826.1 Darwin/24.2.0",
            "TurboTV/2.0 (Linux;Android 12)",
            "Dart/3.6 (dart:io)",
            "Heron/Version 2026.4/Build 77/Android 15",
            "Heron Search/5.1 (iOS 18.2; iPhone17,1)",
            &android("Pixel 9; wv", " JobSearch/3.2"),
            &format!("{IPHONE} [FBAN/FBIOS;FBAV/500.0]"),
        ],
    );
}

#[test]
fn a_missing_agent_is_a_person() {
    assert_all(false, &["", "  ", "-", "Unknown"]);
}

#[test]
fn only_the_start_of_a_huge_agent_is_read() {
    assert_all(false, &[&format!("{DESKTOP} {} crawler", "é".repeat(100_000))]);
}
