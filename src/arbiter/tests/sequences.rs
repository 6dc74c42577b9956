//! Generated sequences with faults. `EVENTS=1000000 cargo test sequences -- --nocapture` runs a long one.

use super::census::Census;
use super::pi::Run;
use super::world::{Meddling, Op, Setup, Switchable, WINDOWS, World};
use crate::protocol::SummaryEnding::*;
use crate::protocol::{Ending, Event, ReasoningRule, Revision, RowKind};
use crate::settings::{IdleDelay, SummaryMethod};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestError, TestRunner};
use std::cell::{Cell, RefCell};

fn op() -> impl Strategy<Value = Op> {
    use {Meddling::*, Switchable::*};
    let endings = vec![
        Ending::TooLarge,
        Ending::TooHeavy,
        Ending::Starved,
        Ending::Failed,
        Ending::Barred,
        Ending::StoppedForContent,
        Ending::Blocked,
        Ending::Mendable,
        Ending::FalseOverflow,
        Ending::Refused,
    ];
    prop_oneof![
        24 => Just(Op::Prompt),
        1 => (5000..80_000u32).prop_map(Op::Paste),
        3 => Just(Op::Wake),
        60 => (10..9000u32).prop_map(Op::Turn),
        2 => (20_000..150_000u32).prop_map(Op::Turn),
        3 => select(vec![2, 60]).prop_map(Op::SlowTurn),
        10 => Just(Op::LastTurn),
        5 => select(endings).prop_map(Op::FailedTurn),
        4 => any::<bool>().prop_map(|alone| Op::Request { alone }),
        36 => Just(Op::Answer(Complete)),
        8 => select(vec![Failed, TooLarge, CutOff, ToolCall, Unauthorized]).prop_map(Op::Answer),
        4 => Just(Op::Blank),
        3 => Just(Op::Echo),
        3 => Just(Op::Escape),
        1 => Just(Op::Abort),
        6 => (0..WINDOWS.len(), prop::bool::weighted(0.8)).prop_map(|(model, explicit)| Op::Choose { model, explicit }),
        12 => prop::bool::weighted(0.8).prop_map(Op::Confirm),
        12 => select(vec![1, 40, 260, 310, 4000]).prop_map(Op::Wait),
        3 => (0..30usize).prop_map(Op::Edit),
        1 => Just(Op::Hide),
        2 => (0..3usize).prop_map(Op::Navigate),
        3 => Just(Op::Resume),
        4 => Just(Op::PiCompacts),
        5 => select(vec![Revision::Edit, Revision::Rewrite, Revision::Undo]).prop_map(Op::Revise),
        6 => select(vec!["10000", "21000", "40000", "60000", "auto", "auto", "off"]).prop_map(Op::Limit),
        2 => select(vec![RowKind::System, RowKind::Aside, RowKind::Other]).prop_map(Op::Append),
        2 => Just(Op::CacheExpires),
        2 => Just(Op::Handoff),
        8 => prop::bool::weighted(0.8).prop_map(Op::Review),
        2 => (0..3usize).prop_map(Op::CompactUpTo),
        2 => select(vec![Drafts, Dawdles, Dawdles, Writes, WritesBlank, Amends, Cancels]).prop_map(Op::Neighbour),
        2 => select(vec![Compaction, Queue, RepeatableRequest, SummaryModel, Shadow, Terminal, Patience]).prop_map(Op::Flip),
    ]
}

/// A stretch in which the summarizer is well, down, lying or slow, and the provider may refuse all else.
fn stretch() -> impl Strategy<Value = Vec<Op>> {
    let answers = [vec![Op::Answer(Complete); 5], vec![Op::Answer(Failed), Op::Blank, Op::Wait(1000)]].concat();
    (select(answers), prop::bool::weighted(0.1), prop::collection::vec(op(), 0..150)).prop_map(
        |(answer, refuses, ops)| {
            let replace = |op| match op {
                Op::Answer(Complete) => answer,
                Op::Turn(_) | Op::LastTurn if refuses => Op::FailedTurn(Ending::Refused),
                _ => op,
            };
            ops.into_iter().map(replace).collect()
        },
    )
}

fn setup() -> impl Strategy<Value = Setup> {
    use {ReasoningRule::*, SummaryMethod::*};
    let flags = [0.8, 0.9, 0.9, 0.7, 0.1].map(prop::bool::weighted);
    let delays = vec![IdleDelay::Minutes(5.0), IdleDelay::Minutes(0.5), IdleDelay::CacheLifetime];
    (
        flags,
        select(vec![None, None, None, None, Some(Standard), Some(Cached), Some(Instant)]),
        (select(vec![None, None, Some(true), Some(false)]), select(delays), select(vec![10e3, 50e3, 150e3])),
        select(vec![None, Some(0.025), Some(0.1), Some(1.0)]),
        select(vec![None, Some(Hidden), Some(UntilUserText), Some(Bound)]),
    )
        .prop_map(
            |([prepare, rescue, has_ui, has_defaults, has_summarizer], summary, idle, cache_read_price, reasoning)| {
                Setup {
                    prepare,
                    rescue,
                    has_ui,
                    has_defaults,
                    has_summarizer,
                    summary,
                    idle,
                    cache_read_price,
                    reasoning,
                }
            },
        )
}

fn live_through(setup: Setup, stretches: &[Vec<Op>], is_traced: bool) -> World {
    let mut world = World::new(setup);
    world.is_traced = is_traced;
    world.play(stretches.concat());

    let is_at_rest = |world: &World| world.run == Run::None && world.compacting.is_none() && world.audit.live.is_none();
    for _ in 0..1000 {
        if is_at_rest(world.play([
            Op::Confirm(true),
            Op::Answer(Complete),
            Op::Review(true),
            Op::LastTurn,
            Op::Wait(1),
        ])) {
            break;
        }
    }
    let arbiter = &world.arbiter;
    let is_resolved = !arbiter.triggers.requests.is_due() && arbiter.triggers.switch.due().is_none();
    assert!(is_resolved && arbiter.attempt.is_none() && is_at_rest(&world), "10: still pending");

    world.play([Op::Limit("60000"), Op::Prompt]).send(Event::Shutdown);
    assert!(world.audit.live.is_none(), "9: a request outlives the session");
    let (after, _) = world.arbiter.step(&world.known, &world.facts, Event::Prompted);
    assert!(after.actions.is_empty() && after.wake_at.is_none(), "9: an action after shutdown");
    world
}

#[test]
fn generated_sequences_hold_every_invariant() {
    let number = |name, usual| std::env::var(name).map_or(usual, |value| value.parse::<usize>().unwrap());
    let wanted = number("EVENTS", 150_000);
    let events = Cell::new(0);
    let census = RefCell::new(Census::default());
    let first_seed = number("SEED", 1) as u64 * 1_000_000;
    for seed in (first_seed..).take_while(|_| events.get() < wanted) {
        let config = ProptestConfig {
            cases: 20,
            max_shrink_iters: 20_000,
            rng_seed: RngSeed::Fixed(seed),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let sessions = (setup(), prop::collection::vec(stretch(), 1..5));
        let outcome = TestRunner::new(config).run(&sessions, |(setup, stretches)| {
            let world = live_through(setup, &stretches, false);
            assert!(
                world.steps == live_through(setup, &stretches, false).steps,
                "9: the same events gave other actions"
            );
            events.set(events.get() + world.steps.len());
            census.borrow_mut().absorb(&world.census);
            Ok(())
        });
        if let Err(TestError::Fail(_, (setup, stretches))) = &outcome {
            println!("The shortest that fails: {setup:?} {stretches:?}");
            live_through(*setup, stretches, true);
        }
        assert!(outcome.is_ok(), "{outcome:?}");
    }
    println!("{} events", events.get());
    assert_eq!(census.borrow().missing(), Vec::<String>::new(), "never generated");
}

#[test]
fn a_summarizer_that_is_down_or_lying_runs_up_no_bill() {
    // A request that fails costs nothing. Once the context is full it is tried after each turn, as in stock Pi.
    for (answer, most) in [(Op::Answer(Failed), 80), (Op::Blank, 45)] {
        for limit in ["default", "40000", "auto"] {
            let mut world = World::new(Setup { has_defaults: true, ..Setup::default() });
            world.play([Op::Choose { model: 1, explicit: false }, Op::Limit(limit), Op::Prompt]);
            for _ in 0..220 {
                world.play([Op::Turn(2000), answer, answer]);
            }
            let turns = world.branch.rows.iter().filter(|row| row.kind == RowKind::ToolResult).count();
            assert!(
                turns > 200 && world.paid_requests <= most,
                "{answer:?}, {limit}: {turns}, {}",
                world.paid_requests
            );
        }
    }
}
