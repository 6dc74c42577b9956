use super::chunks::{self, Bookmark, MAX_PARTS};
use super::{Context, History, cut};
use crate::protocol::RowKind::{self, *};
use crate::protocol::{Reply, Row};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const OVERHEAD: f64 = 2000.0;

/// Appends rows whose real size is `ratio` times Pi's estimate, with the usage that a provider would report.
struct Branch {
    history: History,
    ratio: f64,
    size: f64,
}

impl Branch {
    fn new(ratio: f64) -> Self {
        Self { history: History::default(), ratio, size: OVERHEAD }
    }

    fn add(mut self, kind: RowKind, estimate: f64) -> Self {
        let tokens = estimate * self.ratio;
        let reply = Reply { model: "m".into(), prompt: self.size, output: tokens, ..Reply::default() };
        self.size += tokens;
        let row =
            Row { estimate, digest: estimate * 4.0, reply: (kind == Assistant).then_some(reply), ..self.row(kind) };
        self.history.push(row);
        self
    }

    fn row(&self, kind: RowKind) -> Row {
        Row { id: self.history.len().to_string(), kind, ..Row::default() }
    }

    fn point(mut self, kind: RowKind, target: usize) -> Self {
        self.history.push(Row { target: Some(target.to_string()), ..self.row(kind) });
        self
    }

    fn work(self, turns: usize) -> Self {
        let worked =
            (0..turns).fold(self.add(User, 10.0), |branch, _| branch.add(Assistant, 0.0).add(ToolResult, 1000.0));
        worked.add(Assistant, 0.0)
    }

    fn context(&self) -> Context {
        Context::new(&self.history, "m", Default::default())
    }
}

#[test]
fn the_tail_is_measured_in_real_tokens() {
    let context = Branch::new(2.5).work(40).context();
    assert_eq!(context.tail(cut::at_least(&context.cells, 20e3).unwrap()), 20e3);
    assert_eq!(context.tail(cut::by_pi(&context, 20e3).unwrap()), 47_500.0);
}

#[test]
fn the_size_after_a_compaction_is_predicted() {
    let context = Branch::new(2.5).work(40).point(OwnCompaction, 65).context();
    assert!(!context.is_reported);
    assert!((context.size.best / (OVERHEAD + 20e3) - 1.0).abs() < 0.01, "{}", context.size.best);
}

#[test]
fn an_unmeasured_message_takes_the_models_ratio_or_pis_estimate() {
    let last = |branch: Branch| branch.add(User, 1000.0).context().cells.last().unwrap().tokens;
    assert_eq!(last(Branch::new(3.0)), 1000.0);
    assert!((last(Branch::new(3.0).work(40)) / 3000.0 - 1.0).abs() < 0.02);
}

#[test]
fn a_large_result_first_sent_after_a_compaction_is_not_taken_for_overhead() {
    let branch = Branch::new(2.0).work(0).add(ToolResult, 30e3).point(PiCompaction, 1).add(Assistant, 0.0);
    assert!(branch.context().overhead < 2.0 * OVERHEAD);
}

#[test]
fn only_a_change_before_the_cut_voids_a_basis() {
    let holds_after = |change: fn(Branch) -> Branch| {
        let branch = Branch::new(1.0).work(10);
        let basis = branch.history.basis();
        change(branch).history.is_unchanged(basis, 11)
    };
    assert!(holds_after(|branch| branch.work(3)));
    assert!(holds_after(|branch| branch.point(Omission, 12)));
    assert!(!holds_after(|branch| branch.point(Omission, 10)));
    assert!(!holds_after(|branch| branch.point(PiCompaction, 13)));
}

#[test]
fn a_million_tokens_fit_a_32k_model_well_within_the_limit() {
    let context = Branch::new(1.0).add(User, 10.0).add(Assistant, 1e6).context();
    let parts = |budget| chunks::plan(&context, Bookmark::default(), context.end, budget).map(|plan| plan.len());
    assert!(parts(15e3).unwrap() < MAX_PARTS / 3);
    assert_eq!(parts(1e3), None);
}

fn branches() -> impl Strategy<Value = Context> {
    let row = (prop::sample::select(vec![User, Assistant, ToolResult, ToolResult, Aside]), 1..5000u32);
    prop::collection::vec(row, 1..60).prop_map(|rows| {
        let start = Branch::new(1.5).add(User, 10.0).add(Assistant, 10.0);
        rows.into_iter().fold(start, |branch, (kind, size)| branch.add(kind, size.into())).context()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn cuts_keep_their_promise_and_part_no_call_from_its_result(context in branches(), keep in 1.0..50e3) {
let at_least = cut::at_least(&context.cells, keep);
let at_most = cut::at_most(&context, keep);
        prop_assert!(at_least.is_none_or(|cut| context.tail(cut) >= keep) && context.tail(at_most) <= keep);
        for cut in at_least.into_iter().chain([at_most]) {
            let first = context.cells[cut..].iter().find(|cell| matches!(cell.kind, Assistant | ToolResult));
            prop_assert!(first.is_none_or(|cell| cell.kind == Assistant));
        }
    }

    #[test]
    fn chunks_cover_the_span_once_in_order_and_within_budget(context in branches(), budget in 3e3..30e3) {
        let plan = chunks::plan(&context, Bookmark::default(), context.end, budget).unwrap();
        prop_assert!(plan.iter().all(|chunk| chunk.tokens <= budget + 1e-6));
        let mut next = (0, 0.0);
        for slice in plan.iter().flat_map(|chunk| &chunk.slices) {
            prop_assert_eq!((slice.row as usize, slice.from), next);
            next = if slice.to == context.cells[next.0].digest { (next.0 + 1, 0.0) } else { (next.0, slice.to) };
        }
        prop_assert_eq!(next, (context.end, 0.0));
    }
}
