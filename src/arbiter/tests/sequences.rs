//! Generated sequences with faults. `EVENTS=1000000 cargo test sequences -- --nocapture` runs a long one.

use super::world::{Op, Phase, WINDOWS, World};
use crate::protocol::Event;
use crate::protocol::SummaryEnding::*;
use crate::settings::SummaryMethod;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use std::cell::Cell;

fn op() -> impl Strategy<Value = Op> {
    prop_oneof![
        12 => Just(Op::Prompt),
        30 => (10..9000u32).prop_map(Op::Turn),
        1 => (20_000..150_000u32).prop_map(Op::Turn),
        5 => Just(Op::LastTurn),
        2 => any::<bool>().prop_map(|alone| Op::Request { alone }),
        18 => Just(Op::Answer(Complete)),
        4 => select(vec![Op::Answer(Failed), Op::Answer(TooLarge), Op::Answer(CutOff), Op::Answer(ToolCall), Op::Blank]),
        2 => Just(Op::Echo),
        2 => Just(Op::Escape),
        3 => (0..WINDOWS.len(), prop::bool::weighted(0.8)).prop_map(|(model, explicit)| Op::Choose { model, explicit }),
        6 => prop::bool::weighted(0.8).prop_map(Op::Confirm),
        6 => select(vec![1, 40, 260, 310, 4000]).prop_map(Op::Wait),
        2 => (0..30usize).prop_map(Op::Edit),
        1 => (0..3usize).prop_map(Op::Navigate),
        2 => Just(Op::PiCompacts),
        3 => select(vec!["21000", "40000", "60000", "60000", "auto", "off"]).prop_map(Op::Limit),
    ]
}

fn live_through(settings: [bool; 3], ops: &[Op]) -> World {
    let mut world = World::new();
    let [prepare, rescue, cached] = settings;
    (world.known.settings.prepare, world.known.settings.rescue) = (prepare, rescue);
    world.known.settings.summary = cached.then_some(SummaryMethod::Cached);
    world.play(ops.iter().copied());

    for _ in 0..1000 {
        world.play([Op::Confirm(true), Op::Answer(Complete), Op::LastTurn, Op::Wait(1)]);
        if world.phase == Phase::Idle && world.audit.live.is_none() {
            break;
        }
    }
    let arbiter = &world.arbiter;
    let is_resolved = !arbiter.triggers.requests.is_due() && arbiter.triggers.switch.status().is_none();
    assert!(is_resolved && arbiter.attempt.is_none() && world.phase == Phase::Idle, "10: still pending");

    world.play([Op::Limit("60000"), Op::Prompt]).send(Event::Shutdown);
    assert!(world.audit.live.is_none(), "9: a request outlives the session");
    let (after, _) = world.arbiter.step(&world.known, &world.facts, Event::Prompted { is_continuation: None });
    assert!(after.actions.is_empty() && after.wake_at.is_none(), "9: an action after shutdown");
    world
}

#[test]
fn generated_sequences_hold_every_invariant() {
    let number = |name, usual| std::env::var(name).map_or(usual, |value| value.parse::<usize>().unwrap());
    let (wanted, events, compactions) = (number("EVENTS", 100_000), Cell::new(0), Cell::new(0.0));
    for seed in (number("SEED", 1) as u64..).take_while(|_| events.get() < wanted) {
        let config = ProptestConfig {
            cases: 20,
            max_shrink_iters: 20_000,
            rng_seed: RngSeed::Fixed(seed),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let settings = [prop::bool::weighted(0.8), prop::bool::weighted(0.9), prop::bool::weighted(0.2)];
        let outcome =
            TestRunner::new(config).run(&(settings, prop::collection::vec(op(), 0..300)), |(settings, ops)| {
                let world = live_through(settings, &ops);
                assert!(world.steps == live_through(settings, &ops).steps, "9: the same events gave other actions");
                events.set(events.get() + world.steps.len());
                compactions.set(compactions.get() + world.known.history.tally().0 as f64);
                Ok(())
            });
        assert!(outcome.is_ok(), "SEED={seed}: {outcome:?}");
    }
    println!("{} events, {} compactions", events.get(), compactions.get());
    assert!(compactions.get() > events.get() as f64 / 500.0, "the sequences hardly compact");
}
