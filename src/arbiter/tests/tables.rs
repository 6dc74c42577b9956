//! The choice of the next writer and the plan of a cut, case by case.

use super::world::{Op, Setup, Switchable, World};
use crate::arbiter::writer::{self, Options, Try, Writer, Writer::*};
use crate::moment::{Goal, Plan, Prepared};
use crate::protocol::{Fault, RowKind, Trigger};
use crate::reasons::Failure;
use crate::settings::SummaryMethod;

#[test]
fn the_next_writer_is_the_first_that_could_still_succeed() {
    let tried = |writer, failure| Try { writer, failure, could_shrink_from: Some(9000.0), stated_length: false };
    let down = |writer| tried(writer, Failure::Error("500".into()));
    let too_large = |writer| tried(writer, Failure::TooLarge("400".into()));
    let cut_off = |writer| tried(writer, Failure::BadSummary(Fault::CutOff));
    let blank = || tried(SessionModel, Failure::BadSummary(Fault::Blank));
    let cases: [(&str, Vec<Try>, Option<Writer>); 20] = [
        ("", vec![], Some(SessionModel)),
        ("cache other", vec![], Some(Cache)),
        ("other", vec![], Some(SummaryModel)),
        ("cache other", vec![down(Cache)], Some(SummaryModel)),
        ("cache", vec![too_large(Cache)], Some(SessionModel)),
        ("cache", vec![cut_off(Cache)], Some(SessionModel)),
        ("other", vec![down(SummaryModel)], Some(SessionModel)),
        ("other", vec![too_large(SummaryModel)], Some(SummaryModel)),
        ("", vec![cut_off(SessionModel)], Some(SessionModel)),
        ("", vec![cut_off(SessionModel), Try { stated_length: true, ..cut_off(SessionModel) }], None),
        ("", vec![Try { could_shrink_from: None, ..too_large(SessionModel) }], None),
        ("", vec![down(SessionModel)], None),
        ("in Pi", vec![blank()], Some(SessionModel)),
        ("in Pi", vec![blank(), blank()], None),
        ("in Pi", vec![down(SessionModel)], None),
        ("doubtful", vec![], Some(NoModel)),
        ("must-compact", vec![], Some(SessionModel)),
        ("must-compact other", vec![down(SummaryModel), down(SessionModel)], Some(NoModel)),
        ("instant cache other", vec![], Some(NoModel)),
        ("instant must-compact", vec![down(NoModel)], None),
    ];
    for (given, tried, expected) in cases {
        let mut world = World::new(Setup {
            summary: given.contains("instant").then_some(SummaryMethod::Instant),
            ..Setup::default()
        });
        world.play(given.contains("other").then_some(Op::Flip(Switchable::SummaryModel)));
        let options = Options {
            cache: if given.contains("cache") { writer::CacheUse::IfCheaper } else { writer::CacheUse::Never },
            may_skip_model: given.contains("must-compact"),
            second_try: given == "in Pi",
            appends_instant: given == "doubtful",
            ..Options::default()
        };
        let view = world.arbiter.view(&world.known, &world.facts);
        assert_eq!(writer::next(&view, options, &tried), expected, "{given}, after {tried:?}");
    }
    assert_eq!(writer::max_request(SessionModel, &[too_large(SessionModel)]), 5400.0);
    assert_eq!(writer::max_request(SessionModel, &[too_large(SummaryModel)]), f64::INFINITY);
}

/// A history such as `u1 a1 t30`: prompts, answers and tool results, in thousands of Pi's estimated tokens.
fn history(model: usize, rows: &str) -> World {
    let mut world = World::new(Setup::default());
    world.facts.model = world.model(model);
    for row in rows.split(' ') {
        let kind = [RowKind::User, RowKind::Assistant, RowKind::ToolResult]["uat".find(&row[..1]).unwrap()];
        world.push(kind, row[1..].parse::<f64>().unwrap() * 1250.0, None);
    }
    world
}

#[test]
fn the_cut_keeps_the_tail_where_that_fits_and_unanswered_input_to_the_last() {
    const BIG: usize = 0;
    const SMALL: usize = 1;
    // The cut is given as the rows that stay.
    for (why, model, rows, is_refused, expected) in [
        ("too little", BIG, "u1 a5 u1 a5", false, None),
        ("the tail stays", BIG, "u1 a30 u1 a10 u1 a10", false, Some("a10 u1 a10")),
        ("a call stays with its result", BIG, "u1 a30 u1 a1 t25 a1", false, Some("a1 t25 a1")),
        ("less stays where the tail would not fit", SMALL, "u1 a30 u1 a60 u1 a5", false, Some("u1 a5")),
        ("unanswered input stays", SMALL, "u1 a30 u50", false, Some("u50")),
        ("unless it cannot fit", SMALL, "u1 a5 u90", true, Some("")),
        ("the open prompt alone is not taken", SMALL, "u30 a0.1 t21", false, None),
    ] {
        let world = history(model, rows);
        let view = world.arbiter.view(&world.known, &world.facts);
        let goal = Goal { is_refused, ..Goal::new(&view, Trigger::Rescue) };
        let kept = |index: usize| rows.split(' ').skip(index - 1).collect::<Vec<_>>().join(" ");
        assert_eq!(Plan::new(&view, &goal, None).cut().map(|cut| kept(cut.index)).as_deref(), expected, "{why}");
    }
}

#[test]
fn a_prepared_summary_is_used_unless_it_is_far_behind() {
    let world = history(0, "u1 a30 u1 a30 u1 a30 u1 a7 u1 a21");
    let view = world.arbiter.view(&world.known, &world.facts);
    let goal = Goal::new(&view, Trigger::Manual);
    for (covered, expected) in [(3, None), (6, None), (7, Some(7)), (10, Some(10)), (11, Some(10))] {
        let plan = Plan::new(&view, &goal, Some(Prepared { covered, tokens: 1000.0 }));
        assert_eq!(plan.ready_cut().map(|cut| cut.index), expected, "covering {covered}");
    }
}
