//! Keeps credentials out of the record. Recall still has them.
//!
//! The less a wrong guess would cost, the more is masked. A message loses only what has a credential's unmistakable
//! shape. A step also loses labelled values, and those of `NAME=value` lines in its output. The list of identifiers
//! leaves out whatever looks random too.

use crate::past::names::{each_word, recent_texts};
use crate::protocol::PastEntry;
use rustc_hash::FxHashSet;

const ISSUER_PREFIXES: [&str; 19] = [
    "sk-",
    "sk_",
    "pk_",
    "rk_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "ASIA",
    "AIza",
    "eyJ",
    "npm_",
    "hf_",
    "whsec_",
    "dckr_pat_",
];
const LABEL_ENDINGS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "_pass",
    "_pw",
    "secret",
    "token",
    "key",
    "credentials",
    "bearer",
    "authorization",
];
/// Programs that take a password after a one-letter flag.
const PASSWORD_FLAGS: [(&str, &str); 6] =
    [("mysql", "-p"), ("mariadb", "-p"), ("mongo", "-p"), ("sshpass", "-p"), ("login", "-p"), ("redis-cli", "-a")];
const MIN_BYTES: usize = 5;
const MASK: &str = "[credential]";
const VALUE_MASK: &str = "[value]";

/// The labelled values that a history holds. One label gives a value away wherever else it occurs.
#[derive(Default)]
pub struct Credentials<'a> {
    values: FxHashSet<&'a str>,
    /// Those of `NAME=value` lines, which may well be harmless elsewhere.
    settings: FxHashSet<&'a str>,
}

impl<'a> Credentials<'a> {
    pub fn of(entries: &[&'a PastEntry]) -> Self {
        let mut credentials = Self::default();
        for recent in recent_texts(entries) {
            credentials.learn(recent.text);
            if !recent.is_result {
                continue;
            }
            for value in recent.text.lines().filter_map(assigned_value) {
                each_word(value, |_, word| credentials.settings.extend(pieces(word)));
            }
        }
        credentials
    }

    fn learn(&mut self, text: &'a str) {
        each_word(text, |at, word| {
            let rest = &text[at + word.len()..];
            let is_user = rest.starts_with(':')
                && ((word.starts_with("//") && text[..at].ends_with(':'))
                    || ["-u ", "--user "].iter().any(|flag| text[..at].ends_with(flag)));
            let value = match word {
                // Its pieces are names in their own right, and too short to look random.
                _ if is_encoded(word) || word.starts_with("eyJ") => Some(word),
                _ if is_user => password_after_user(word, &rest[1..]),
                _ => value_after_label(word, rest).or_else(|| password_after_flag(text, at)),
            };
            if let Some(value) = value {
                each_word(value, |_, word| self.values.extend(pieces(word).filter(|piece| piece.len() >= MIN_BYTES)));
            }
        });
    }

    fn is_one(&self, word: &str) -> bool {
        let word = word.strip_prefix("-p").filter(|rest| self.values.contains(rest)).unwrap_or(word);
        // A password like `postgres` is no reason to mask a path that holds that word.
        let gives_away = |piece: &str| piece == bare(word) || !piece.bytes().all(|byte| byte.is_ascii_lowercase());
        pieces(word).any(|piece| self.values.contains(piece) && gives_away(piece)) || is_encoded(word)
    }

    pub fn may_occur_in(&self, name: &str) -> bool {
        let mut occurs = false;
        each_word(name, |_, word| {
            occurs |=
                self.is_one(word) || pieces(word).any(|piece| self.settings.contains(piece) || looks_issued(piece));
        });
        occurs
    }

    /// For a step. Its own labels count, however old it is.
    pub fn masked(&self, text: &str) -> String {
        let mut own = Credentials::default();
        own.learn(text);
        without_unmistakable(&with_words_masked(text, |word| self.is_one(word) || own.is_one(word)))
    }
}

/// For a tool's output.
pub fn without_assigned_values(output: &str) -> String {
    let masked = |line: &str| match assigned_value(line) {
        Some(value) => format!("{}{VALUE_MASK}", &line[..line.len() - value.len()]),
        None => line.to_owned(),
    };
    output.lines().map(masked).collect::<Vec<_>>().join("\n")
}

/// All that follows `NAME=`, where only `export`, a line number or a file's name comes before that.
fn assigned_value(line: &str) -> Option<&str> {
    let (before, value) = line.split_once('=')?;
    let lead = before.trim_end_matches(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let is_name = before[lead.len()..].starts_with(|c: char| c.is_ascii_uppercase() || c == '_');
    let lead = lead.trim_end().trim_end_matches("export").trim_end_matches("declare -x").trim();
    let starts_line = lead.bytes().all(|byte| byte.is_ascii_digit()) || (lead.ends_with(':') && !lead.contains(' '));
    (is_name && starts_line && !value.trim().is_empty() && !value.starts_with('=')).then_some(value)
}

/// For a message.
pub fn without_unmistakable(text: &str) -> String {
    with_words_masked(&without_private_keys(text), |word| pieces(word).any(is_unmistakable))
}

fn without_private_keys(text: &str) -> String {
    const OPENING: &str = "-----BEGIN ";
    let masked = |block: &str| match block.split_once("-----") {
        Some((kind, rest)) if kind.contains("PRIVATE KEY") && !kind.contains('\n') => {
            let end = rest.find("-----END").unwrap_or_else(|| encoded_prefix(rest));
            format!("{kind}-----{}{}", if end > 0 { MASK } else { "" }, &rest[end..])
        }
        _ => block.to_owned(),
    };
    let mut blocks = text.split(OPENING);
    let before = blocks.next().unwrap_or_default().to_owned();
    blocks.fold(before, |safe, block| safe + OPENING + &masked(block))
}

/// How many bytes at the start are lines of base64, as in a key that was pasted only in part.
fn encoded_prefix(text: &str) -> usize {
    let is_encoded =
        |line: &&str| line.trim().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\\".contains(&byte));
    text.split_inclusive('\n').take_while(is_encoded).collect::<String>().trim_end().len()
}

fn with_words_masked(text: &str, is_credential: impl Fn(&str) -> bool) -> String {
    let mut masked = String::new();
    let mut end = 0;
    each_word(text, |at, word| {
        if is_credential(word) {
            masked.extend([&text[end..at], MASK]);
            end = at + word.trim_end_matches('.').len();
        }
    });
    masked + &text[end..]
}

/// A word, and its parts between the marks that join names.
fn pieces(word: &str) -> impl Iterator<Item = &str> {
    word.split(['.', '/', '+', '@', '~']).chain([word]).map(bare)
}

/// An issuer's prefix, and then a stretch that no name has: `sk-learn-v2` and `npm_config_cache` are names.
fn is_unmistakable(word: &str) -> bool {
    let is_random = |stretch: &str| {
        let has_digit = stretch.contains(|c: char| c.is_ascii_digit());
        stretch.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && (stretch.len() >= 24
                || (stretch.len() >= 10 && has_digit && changes_of_class(stretch) != 1)
                || (stretch.len() >= 16 && (has_digit || !stretch.contains(char::is_lowercase))))
    };
    // Names begin with this too, but an AWS key has exactly 20 characters.
    let is_region = word.starts_with("ASIA") && word.find(['-', '_']).unwrap_or(word.len()) != 20;
    word.len() >= 16
        && !is_region
        && ISSUER_PREFIXES
            .iter()
            .filter_map(|prefix| word.strip_prefix(prefix))
            .any(|rest| rest.split(['-', '_']).any(is_random))
}

fn bare(piece: &str) -> &str {
    piece.trim_matches(['.', '-', '+', '#'])
}

/// `//user:password@host`, or `-u user:password`.
fn password_after_user<'a>(user: &str, rest: &'a str) -> Option<&'a str> {
    let word = crate::text::head(rest, 200).split(|c: char| c.is_whitespace() || c == '/').next()?;
    if user.starts_with("//") { Some(word.rsplit_once('@')?.0) } else { Some(word) }
}

/// `at` is where a flag may start.
fn password_after_flag(text: &str, at: usize) -> Option<&str> {
    let (before, rest) = text.split_at(at);
    let is_meant = |(program, flag): &(&str, &str)| {
        rest.starts_with(flag)
            && crate::text::tail(before, 200).rsplit('\n').next().is_some_and(|line| line.contains(program))
    };
    let (_, flag) = PASSWORD_FLAGS.into_iter().find(is_meant)?;
    crate::text::head(&rest[flag.len()..], 200).split_whitespace().next()
}

fn value_after_label<'a>(label: &str, rest: &'a str) -> Option<&'a str> {
    let ends_with = |ending: &str| {
        let start = label.len().checked_sub(ending.len());
        start.is_some_and(|start| label.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes()))
    };
    let ending = LABEL_ENDINGS.into_iter().find(|ending| ends_with(ending))?;
    let rest = crate::text::head(rest, 400);
    let after = rest.trim_start_matches(['"', '\'', ' ', ':', '=', '`']);
    let after = after.strip_prefix("is ").map_or(after, |after| after.trim_start_matches(['"', '\'', '`']));
    let between = &rest[..rest.len() - after.len()];
    let value = after.split(|c: char| c.is_whitespace() || "\"'`,;()".contains(c)).next()?;
    // In code, `key: "enter"` and `token = nextToken` are everyday lines.
    let is_constant = !label.contains(char::is_lowercase) && between.contains([':', '=']);
    let is_stated = is_constant || between == "=" || between.ends_with(['"', '\'', '`']) || between.contains("is ");
    let is_sure = match ending {
        "key" => label.len() > 3 && (label.ends_with("_KEY") || label.to_lowercase().contains("api")) && is_stated,
        "token" | "credentials" | "authorization" => is_stated,
        _ => is_stated || between.contains([':', '=']) || label.starts_with("--") || ending == "bearer",
    };
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_reference = value.starts_with(['$', '/', '<', '{']) || value.contains("env.");
    // A test runner prints `test_password: AssertionError`.
    let is_failure = label.contains("test_")
        && between == ": "
        && ["Error", "Exception"].iter().any(|ending| value.trim_end_matches(':').ends_with(ending));
    let is_word = !is_constant && value.len() < 8 && !has_digit && value.bytes().all(|byte| byte.is_ascii_lowercase());
    // Most keys are those of a table or a cache, like `order-1042`.
    let is_likely = has_digit && value.len() >= 8 && (ending != "key" || changes_of_class(value) > 2);
    (!between.is_empty() && !is_reference && !is_failure && !is_word && (is_sure || is_likely)).then_some(value)
}

fn looks_issued(word: &str) -> bool {
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    let is_issued = word.len() >= 16
        && (has_digit || word.contains(char::is_uppercase))
        && ISSUER_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    is_issued || word.split(['-', '_']).any(|part| part.len() >= 20 && is_random(part))
}

/// Base64 may be broken up by slashes, which would pass for a path.
fn is_encoded(word: &str) -> bool {
    let is_hash = word.bytes().all(|byte| byte.is_ascii_hexdigit());
    word.len() >= 32 && !is_hash && !word.contains(['.', '-', '_']) && changes_of_class(word) * 5 >= word.len() * 2
}

fn is_random(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && (word.bytes().all(|byte| byte.is_ascii_hexdigit()) || changes_of_class(word) * 3 >= word.len())
}

/// A word that is merely capitalised makes none.
fn changes_of_class(word: &str) -> usize {
    let is_change = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    let changes = word.as_bytes().windows(2).filter(is_change).count();
    // Random text also has capitals side by side, which names rarely have.
    changes + word.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_uppercase)).count().min(changes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        Credentials::default().masked(text)
    }

    #[test]
    fn a_step_loses_what_is_labelled() {
        for (text, secret) in [
            ("export DB_PASSWORD=correct_horse; echo correct_horse", "horse"),
            ("{\"apiKey\": \"plainValue\"}", "plainValue"),
            ("the password is Hunter22.", "Hunter22"),
            ("curl -H 'Authorization: Bearer abc_def_1'", "abc_def"),
            ("curl -u admin:letMeIn host", "letMeIn"),
            ("psql postgres://app:s3cr3t@db/main", "s3cr3t"),
            ("PGPASSWORD=letmein psql", "letmein"),
            ("mysql -u root -pHunter2x9 shop", "Hunter2x9"),
            ("sshpass -p 'Tr0ub4dor' ssh host", "Tr0ub4dor"),
            ("redis-cli -a s3cr3tPw ping", "s3cr3t"),
            ("SMTP_PW=postOffice\nMASTER_KEY: openSesame", "Office"),
            ("MASTER_KEY: openSesame", "Sesame"),
            ("db_password: TrialAndError", "Trial"),
            (concat!("cat ASIA", "ABCDEFGHIJKLMNOP_old.csv"), "ABCDEF"),
            ("login --token 4f9a77c1e2", "4f9a77"),
            ("unlock --key 4f9a77c1e2", "4f9a77"),
            ("wJ4lrXUtnF3MI/K7MDeNG/bPxRf1CYq9AmPL3kEY", "K7MD"),
        ] {
            assert!(!masked(text).contains(secret), "{}", masked(text));
        }
    }

    #[test]
    fn a_message_loses_only_an_unmistakable_shape() {
        let made_up = |prefix: &str, rest: &str| format!("{prefix}{rest}");
        for key in [
            made_up("sk-", "live-4f9aXb77c1e2Zq81"),
            made_up("sk-", "proj-abcdefghijklmnopqrstuvwxyz"),
            made_up("ghp_", "abcdefghijklmnop0123456789"),
            made_up("AKIA", "ABCDEFGHIJKLMNOP"),
            made_up("xoxb", "-1234567890-abcdefghij"),
            made_up("eyJ", "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
        ] {
            assert_eq!(without_unmistakable(&format!("Use {key}.")), "Use [credential].");
        }
        let block = |body: &str| format!("-----BEGIN RSA PRIVATE KEY-----{body}-----END RSA PRIVATE KEY----- and more");
        assert_eq!(without_unmistakable(&block("\nMIIE\nabc\n")), block(MASK));
        let cut_short = |kind: &str, body: &str| format!("-----BEGIN {kind}-----{body}\nWhy does this fail?");
        for kind in ["OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
            assert_eq!(without_unmistakable(&cut_short(kind, "\n\nb3BlbnNzaC1r+/A\nAAAA")), cut_short(kind, MASK));
            assert_eq!(without_unmistakable(&cut_short(kind, "")), cut_short(kind, ""));
        }
        let names = "password is Hunter22, customer_id2, sk-learn-pipeline-v2, npm_config_user_agent2, pk_customer_orders_2024, \
                     ASIAPACIFICREGION2026, \
                     9fceb02d0ae598e95dc970b74767f19372d61af8, q8ZrT2mXv9LpK4wNc7YbH3";
        assert_eq!(without_unmistakable(names), names);
    }

    #[test]
    fn a_plain_word_is_masked_only_where_it_stands_alone() {
        assert_eq!(
            masked("POSTGRES_PASSWORD: postgres for src/postgres/pool.ts"),
            "POSTGRES_PASSWORD: [credential] for src/postgres/pool.ts"
        );
    }

    #[test]
    fn output_loses_the_values_of_assignments() {
        assert_eq!(
            without_assigned_values(
                "DB_URL=a b\nexport K2=c\n.env:3:X=d\n  7 Y=e\nif A==B\nrun with CI=1\nx=1\nEMPTY="
            ),
            "DB_URL=[value]\nexport K2=[value]\n.env:3:X=[value]\n  7 Y=[value]\nif A==B\nrun with CI=1\nx=1\nEMPTY="
        );
    }

    #[test]
    fn everyday_code_is_left_alone() {
        for text in [
            "const token = nextToken; key: \"enter\"; sortKey = byName",
            "expected key order-1042, but cacheKey=users_page_2 and key \"orders_pkey1\" exist",
            "FAILED test_password: AssertionError: expected 401",
            "API_KEY=$OPENAI_API_KEY and apiKey: process.env.MY_KEY",
            "/Users/someone/Projects/HttpServer/Sources/Main http://localhost:8080/api",
            "getLatestCompactionEntryForSession in commit 5475c49, convertUtf8ToUtf16Buffer",
            "agent 3fa85f64-5717-4562-b3fc-2c963f66afa6 made 9fceb02d0ae598e95dc970b74767f19372d61af8",
        ] {
            assert_eq!(masked(text), text);
        }
    }
}
