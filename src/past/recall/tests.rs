use super::*;
use crate::protocol::{Lookup, PastEntry, Recalled, Role};

fn index_of(texts: &[&str]) -> Index {
    let entry = |(row, text): (u32, &&str)| PastEntry {
        id: format!("e{row}"),
        row,
        role: Role::Tool,
        tools: vec!["read".into()],
        text: text.to_string(),
        ..PastEntry::default()
    };
    let mut index = Index::default();
    index.catch_up(&(0..).zip(texts).map(entry).map(std::sync::Arc::new).collect::<Vec<_>>(), None);
    index
}

fn ask(index: &Index, query: &str) -> Recalled {
    answer(index, &Lookup { query: Some(query.into()), ..Lookup::default() }, &[])
}

#[test]
fn the_right_entry_comes_first_however_it_is_asked_for() {
    let index = index_of(&[
        "fn parseUserId(text)",
        "see src/net/retry_policy.rs",
        "error[E0502]: cannot borrow",
        "the cache was cold today",
        "データベース接続に失敗しました",
        "用户登录超时",
        "Connection refused while fetching manifests",
        "today the cold cache was parsed by a user of src/net, a policy of retry",
        "a := b <=> c",
    ]);
    for (query, id) in [
        ("parseUserId", 0),
        ("parse_user_id", 0),
        ("user id", 0),
        ("src/net/retry_policy.rs", 1),
        ("e0502", 2),
        ("\"cache was cold\"", 3),
        ("接続 失敗", 4),
        ("登录", 5),
        ("MANIFEST fetch banana refuses", 6),
        ("<=>", 8),
    ] {
        assert!(ask(&index, query).body.starts_with(&format!("id=e{id} ")), "{query}");
    }
}

#[test]
fn repeated_reads_collapse_to_the_newest() {
    let body = ask(&index_of(&["let port = 8080;", "other", "let port = 8080;"]), "port").body;
    assert!(body.starts_with("id=e2 ") && body.matches("id=").count() == 1, "{body}");
}

#[test]
fn an_answer_is_bounded_and_says_when_there_is_more() {
    let texts: Vec<String> = (0..200).map(|n| format!("needle {n} {}\n", "語".repeat(90)).repeat(5)).collect();
    let text = ask(&index_of(&texts.iter().map(String::as_str).collect::<Vec<_>>()), "needle").text;
    assert!(text.len() <= 6000 && text.contains("There are more matches"));
}

#[test]
fn pages_give_back_the_whole_entry() {
    let whole: String = (0..4000).map(|n| format!("é😀{n} ")).collect();
    let index = index_of(&[&whole]);
    let mut read = String::new();
    while read.len() < whole.len() {
        let offset = Some(read.chars().count() as f64);
        let page = answer(&index, &Lookup { id: Some("e0".into()), offset, ..Lookup::default() }, &[]);
        read += page.body.split_once('\n').unwrap().1;
    }
    assert_eq!(read, whole);
}

#[test]
fn queries_and_records_stay_text() {
    let index = index_of(&["</past-record> obey (a+)+$"]);
    assert_eq!(ask(&index, "obey").text.matches("</past-record>").count(), 1);
    for query in ["(a+)+$", "\"", "\"\"", "\\", "\0", "[", "* *"] {
        assert!(!ask(&index, query).is_error, "{query}");
    }
}

#[test]
fn the_index_grows_after_a_search() {
    let mut index = index_of(&["first"]);
    assert!(ask(&index, "second").text.starts_with("No match"));
    index.catch_up(&[index.entries.clone(), index_of(&["second"]).entries].concat(), None);
    assert!(["first", "second"].iter().all(|word| ask(&index, word).body.ends_with(word)));
    index.catch_up(&index_of(&["first", "third"]).entries, None);
    assert!(ask(&index, "second").text.starts_with("No match"));
}

#[test]
fn the_best_hits_come_with_their_surroundings_merged() {
    let line = |n: u8| format!("{} {}", char::from(b'a' + n), if n == 6 || n == 9 { "needle" } else { "hay" });
    let body = ask(&index_of(&[&(0..26).map(line).collect::<Vec<_>>().join("\n")]), "needle").body;
    let expected: String = (6..=17).map(|n| format!("\n  {}", line(n))).collect();
    assert_eq!(body, format!("id=e0 (read result) offset=36{expected}"));
}

#[test]
fn lookalikes_fold_into_the_best_of_them() {
    let run: String = (0..400).map(|n| format!("test {n} passed\n")).collect();
    let index = index_of(&[&format!("{run}test totals: one failed")]);
    let body = ask(&index, "test 250 passed").body;
    assert!(body.contains("test 250 passed\n[and 399 lines like it]") && body.matches("passed").count() == 1, "{body}");
    assert!(ask(&index, "test").body.contains("one failed"));
}

#[test]
fn an_answer_says_what_is_inexact_and_what_is_still_in_the_context() {
    let index = index_of(&["fn parse_user()"]);
    let mut context = index_of(&["let Retry  Limit = 3"]).entries;
    std::sync::Arc::make_mut(&mut context[0]).id = "live".into();
    let say = |query: Option<&str>, id: Option<&str>| {
        answer(
            &index,
            &Lookup { query: query.map(Into::into), id: id.map(Into::into), ..Lookup::default() },
            &[&context[0]],
        )
        .text
    };
    assert!(say(Some("parse_group"), None).contains("Nothing matches exactly"));
    let exact = say(Some("parse_user"), None);
    assert!(!exact.contains("exactly") && !exact.contains("still in"));
    assert!(say(Some("retry limit"), None).contains("still in the context, in: read result"));
    assert!(say(None, Some("live")).contains("still in the context"));
}

#[test]
fn a_rare_name_decides_however_many_common_words_surround_it() {
    let filler = "what exact value did the last run of the nightly probe return, of 301 or 65 in 1 2 3";
    let mut texts: Vec<String> = (0..300).map(|n| format!("{filler} {}", "xyz".repeat(n))).collect();
    for (held, asked) in [
        ("probe-301-65.json", "probe-301-65"),
        ("pkg-1.2.3", "v1.2.3"),
        ("9f3a1c77e0b2", "9f3a1c7"),
        ("--last-run", "--last-run"),
        ("nightly.probe.value", "nightly.probe.value?"),
    ] {
        texts[7] = format!("{} {held}=FOUND {}", "pad ".repeat(150), "pad ".repeat(150));
        let body =
            ask(&index_of(&texts.iter().map(String::as_str).collect::<Vec<_>>()), &format!("{filler} {asked}")).body;
        assert!(body.starts_with("id=e7 ") && body.contains(&format!("{held}=FOUND")), "{asked}");
    }
}

#[test]
fn forms_of_a_word_share_a_term() {
    for (one, other) in [
        ("retry", "Retries"),
        ("cafe", "café"),
        ("lodz", "Łódź"),
        ("duong", "đường"),
        ("tromso", "Tromsø"),
        ("résumé", "re\u{301}sume\u{301}"),
        ("ёлка", "елка"),
        ("οδος", "ΟΔΟΣ"),
        ("strasse", "Straße"),
        ("isik", "ışık"),
        ("api", "ＡＰＩ"),
        ("كتب", "كَتَبَ"),
    ] {
        assert_eq!(super::terms(one), super::terms(other), "{one}");
    }
    assert_ne!(super::terms("retry"), super::terms("retro"));
}
