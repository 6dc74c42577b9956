//! Every pair of triggers, in both orders.

use super::world::Op::{self, *};
use super::world::World;
use crate::protocol::SummaryEnding::{Complete, Failed};

const SMALL: Op = Choose { model: 1, explicit: true };
const YES: Op = Confirm(true);
const DONE: Op = Answer(Complete);
const AWAY: Op = Wait(301);
const ALONE: Op = Request { alone: true };
const BATCHED: Op = Request { alone: false };
/// Near enough to start the summary at the next turn.
const NEAR: Op = Limit("90000");

/// What happens in a run that has reached 82k tokens.
fn story(ops: &[Op]) -> String {
    let mut world = World::new(Default::default());
    world.play([Prompt]).play([Turn(4000); 20]).play(ops.iter().copied()).story.join(", ")
}

#[test]
fn switch_and_request_share_one_job() {
    let shared = "summarize with instructions, our summary, switch, continue";
    for request in [ALONE, BATCHED] {
        assert_eq!(story(&[SMALL, YES, request, DONE]), shared);
        assert_eq!(story(&[request, SMALL, YES, DONE]), shared);
    }
}

#[test]
fn switch_and_threshold_share_one_summary() {
    assert_eq!(story(&[NEAR, Turn(10), DONE, SMALL, YES, Turn(10)]), "summarize, our summary, switch");
    assert_eq!(story(&[NEAR, Turn(9000), SMALL, YES, DONE]), "summarize, our summary, switch");
    assert_eq!(story(&[NEAR, SMALL, YES, Turn(9000), DONE]), "summarize, our summary, switch");
}

#[test]
fn a_prepared_summary_that_would_not_fit_the_target_is_extended() {
    let tiny = Choose { model: 2, explicit: true };
    let after = |tokens| story(&[NEAR, Turn(10), DONE, tiny, YES, Turn(tokens), DONE]);
    assert_eq!(after(10), "summarize, our summary, switch");
    assert_eq!(after(7000), "summarize, summarize, our summary, switch");
}

#[test]
fn switch_and_idle_compact_once() {
    assert_eq!(story(&[LastTurn, SMALL, AWAY, YES, DONE, AWAY]), "summarize, our summary, switch");
    assert_eq!(story(&[LastTurn, AWAY, SMALL, YES, DONE]), "summarize, our summary, switch");
}

#[test]
fn a_request_replaces_a_prepared_summary_and_satisfies_the_threshold() {
    let replaced = "summarize, abort, summarize with instructions, our summary, continue";
    assert_eq!(story(&[NEAR, Turn(10), BATCHED, DONE]), replaced);
    assert_eq!(story(&[Limit("60000"), ALONE, DONE]), "summarize with instructions, our summary, continue");
}

#[test]
fn request_and_idle_compact_once() {
    assert_eq!(story(&[ALONE, AWAY, DONE, AWAY]), "summarize with instructions, our summary, continue");
    assert_eq!(story(&[LastTurn, AWAY, DONE, Prompt, ALONE, DONE]).matches("continue").count(), 1);
}

#[test]
fn threshold_and_idle_share_one_summary() {
    assert_eq!(story(&[NEAR, LastTurn, AWAY, DONE, AWAY]), "summarize, our summary");
    assert_eq!(story(&[LastTurn, AWAY, Limit("60000"), DONE, Prompt, LastTurn]), "summarize, our summary");
}

#[test]
fn compact_takes_over_a_summary_that_is_under_way() {
    assert_eq!(story(&[NEAR, LastTurn, PiCompacts, DONE, Echo]), "summarize, our summary");
    assert_eq!(story(&[LastTurn, AWAY, PiCompacts, DONE, Echo]), "summarize, our summary");
}

#[test]
fn a_failed_idle_compaction_waits_for_the_next_idle_period() {
    assert_eq!(story(&[LastTurn, AWAY, Answer(Failed), AWAY, DONE]), "summarize");
    assert_eq!(
        story(&[LastTurn, AWAY, Answer(Failed), Prompt, LastTurn, AWAY, DONE]),
        "summarize, summarize, our summary"
    );
}

#[test]
fn a_summary_is_never_given_up_for_the_time_it_takes() {
    assert_eq!(story(&[NEAR, Turn(9000), Wait(9000), Echo]), "summarize");
}
