use super::{Advice, RecordedSession};
use crate::protocol::{Model, PriceTier, ReasoningRule, ReplaySettings, Reply, ReportOptions, Row, RowKind};

fn hosted(window: f64) -> Model {
    let prices = vec![PriceTier { above: 0.0, input: 4.0, output: 20.0, cache_read: 0.4, cache_write: 5.0 }];
    let keep_recent = 20e3;
    let reserve = 16_384.0;
    let cache_lifetime_ms = Some(300e3);
    Model { key: "cloud/a".into(), window, keep_recent, reserve, prices, cache_lifetime_ms, ..Model::default() }
}

fn local() -> Model {
    Model { key: "home/b".into(), window: 32e3, keep_recent: 6e3, reserve: 6e3, is_local: true, ..Model::default() }
}

/// Prompts of 1,000 tokens, `gap_ms` apart, each answered with 100. `hits` says which requests found the cache.
fn session(model: &Model, requests: usize, gap_ms: f64, hits: impl Fn(usize) -> bool) -> RecordedSession {
    let turn = |n: usize| {
        let at = model.window + n as f64 * gap_ms;
        let prompt = 3000.0 + n as f64 * 1100.0;
        let cached = if n > 0 && hits(n) { prompt - 1100.0 } else { 0.0 };
        let cost = Some((cached * 0.4 + (prompt - cached) * 5.0 + 100.0 * 20.0) / 1e6);
        let reply = Reply {
            reasoning: None,
            reasoning_rule: None,
            model: model.key.clone(),
            started_at: at,
            prompt,
            cached,
            output: 100.0,
        };
        let row = |id: String, kind, estimate| Row { id, kind, at, estimate, digest: 4.0 * estimate, ..Row::default() };
        let answer = Row { reply: Some(reply), cost, ..row(format!("a{n}"), RowKind::Assistant, 100.0) };
        [row(format!("u{n}"), RowKind::User, 1000.0), answer]
    };
    let rows: Vec<Row> = (0..requests).flat_map(turn).collect();
    RecordedSession { parents: (-1..rows.len() as i32 - 1).collect(), rows, models: vec![model.clone()] }
}

fn advise(fallback: Model, sessions: &[&RecordedSession]) -> Advice {
    let replay = ReplaySettings { fallback, summary_model: None, cache_warming: true };
    let mut advice = Advice::new(replay, Default::default());
    sessions.iter().for_each(|session| advice.add(session));
    advice
}

fn report(advice: &Advice) -> String {
    advice.report(&ReportOptions::default()).unwrap()
}

fn policies(report: &str) -> Vec<&str> {
    report.lines().filter(|line| line.contains('%')).map(|line| line[2..10].trim()).collect()
}

#[test]
fn stock_pi_costs_what_was_recorded_whatever_the_cache_did() {
    let model = hosted(1e6);
    // Misses with no cause, expiries, and a cache that outlives its declared lifetime.
    for (gap_ms, every) in [(10e3, 5), (600e3, 1), (600e3, 1000)] {
        let session = session(&model, 150, gap_ms, |n| n % every != 0);
        let recorded: f64 = session.rows.iter().filter_map(|row| row.cost).sum();
        let advice = advise(model.clone(), &[&session, &session]);
        assert!((advice.costs()[0].cost / recorded - 1.0).abs() < 0.001, "{gap_ms} {every}");
        let report = report(&advice);
        assert!(report.lines().any(|line| line.contains("recorded") && line.contains(&format!("${recorded:.2}"))));
        assert!(!report.contains("differs"), "{report}");
    }
}

#[test]
fn every_policy_pays_for_recorded_misses() {
    let model = hosted(1e6);
    let [warm, missing] = [1000, 3].map(|every| session(&model, 150, 10e3, |n| n % every != 0));
    let [warm, missing] = [warm, missing].map(|session| advise(model.clone(), &[&session]).costs());
    assert!(warm.iter().zip(&missing).all(|(warm, missing)| missing.cost > 2.0 * warm.cost));
}

#[test]
fn a_gap_to_the_record_names_its_cause() {
    let mut session = session(&hosted(1e6), 150, 10e3, |_| true);
    session.models = vec![hosted(64e3)];
    assert!(report(&advise(hosted(1e6), &[&session])).contains("other settings or windows, and had 0 compactions"));
    session.models.clear();
    let mut dearer = Model { key: "cloud/dear".into(), ..hosted(1e6) };
    dearer.prices[0].cache_read = 1.0;
    assert!(report(&advise(dearer, &[&session])).contains("another model's prices"));
}

#[test]
fn only_thresholds_that_fit_are_offered() {
    let offered = |model: Model| report(&advise(model.clone(), &[&session(&model, 200, 10e3, |_| true)]));
    assert_eq!(policies(&offered(hosted(128e3))), ["recorded", "stock Pi", "60k", "100k", "auto"]);
    assert_eq!(policies(&offered(local())), ["recorded", "stock Pi", "10k", "16k", "24k", "auto"]);
}

#[test]
fn our_policies_keep_a_tail_that_suits_a_small_window() {
    let typed = Model { keep_recent: 20e3, reserve: 16_384.0, ..local() };
    let unset = Model { default_keep_recent: Some(20e3), default_reserve: Some(16_384.0), ..typed.clone() };
    let [typed, unset] = [typed, unset].map(|model| advise(model.clone(), &[&session(&model, 100, 10e3, |_| true)]));
    assert_eq!(policies(&report(&typed)), ["recorded", "stock Pi", "auto"]);
    assert_eq!(policies(&report(&unset)), ["recorded", "stock Pi", "10k", "16k", "auto"]);
    let stock = &unset.costs()[0];
    let auto = unset.costs().pop().unwrap();
    assert_eq!(stock.cost, typed.costs()[0].cost);
    assert!(auto.compactions <= 10.0 && stock.compactions > 50.0, "{auto:?} {stock:?}");
}

#[test]
fn a_model_that_drops_its_reasoning_gets_no_cached_summary() {
    let model = hosted(1e6);
    let auto_cost = |reasoning_rule| {
        let mut session = session(&model, 300, 10e3, |_| true);
        for row in session.rows[1..].iter_mut().filter(|row| row.kind == RowKind::User) {
            row.kind = RowKind::ToolResult;
        }
        for reply in session.rows.iter_mut().filter_map(|row| row.reply.as_mut()) {
            reply.reasoning = Some(1.0);
            reply.reasoning_rule = reasoning_rule;
        }
        advise(model.clone(), &[&session]).costs().pop().unwrap().cost
    };
    assert!(auto_cost(Some(ReasoningRule::UntilUserText)) > 1.03 * auto_cost(None));
}

#[test]
fn a_local_model_is_reckoned_in_tokens_and_its_cache_does_not_expire() {
    let mut unknown = session(&hosted(1e6), 20, 3600e3, |_| false);
    unknown.models.clear();
    let advice = advise(Model { served_window: Some(32e3), ..local() }, &[&unknown]);
    assert_eq!(advice.costs()[0].cost, 3000.0 + 19.0 * 1100.0 + 20.0 * 100.0);
    assert!(!report(&advice).contains('$'));
}

#[test]
fn local_and_hosted_sessions_get_a_table_each_that_fits_the_width() {
    let sessions = [hosted(1e6), local()].map(|model| session(&model, 300, 10e3, |_| true));
    let advice = advise(local(), &[&sessions[0], &sessions[1]]);
    for width in [48, 70] {
        let report =
            advice.report(&ReportOptions { width: Some(width), has_subscription: true, saved_choice: None }).unwrap();
        assert_eq!((report.matches("1 session (300 requests)").count(), report.matches("list prices").count()), (2, 1));
        let drawn = report.lines().filter(|line| line.contains(['%', '│', '└']) || line.contains("mean size"));
        assert!(drawn.map(|line| line.chars().count()).max().unwrap() <= width as usize, "{report}");
    }
}
