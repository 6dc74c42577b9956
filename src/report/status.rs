//! The footer and the answer to a bare `/autocompact`.

use crate::economy::{Prices, policy};
use crate::limits::{Limit, Source};
use crate::moment::View;
use crate::protocol::{Totals, Trigger};
use crate::text::{bar, counted, dollars, grouped, seconds, short};

/// What the arbiter is doing.
pub struct Activity {
    pub switch: Option<SwitchStatus>,
    pub is_requested: bool,
    pub job: Option<JobStatus>,
    pub retry_in_turns: u32,
    pub idle_due_at: Option<f64>,
    pub totals: Totals,
}

pub enum SwitchStatus {
    Asking(String),
    Confirmed(String),
}

#[derive(Clone, Copy)]
pub enum JobStatus {
    Writing { part: usize, parts: usize },
    Ready,
}

impl JobStatus {
    /// `part 2 of 5`, when there are several.
    pub(super) fn part(self) -> Option<String> {
        let Self::Writing { part, parts: parts @ 2.. } = self else { return None };
        Some(format!("part {part} of {parts}"))
    }
}

fn pending(activity: &Activity) -> Vec<String> {
    let switch = activity.switch.as_ref().map(|switch| match switch {
        SwitchStatus::Asking(model) => format!("asking about {model}"),
        SwitchStatus::Confirmed(model) => format!("switching to {model}"),
    });
    let job = activity.job.map(|job| match (job, job.part()) {
        (JobStatus::Ready, _) => "summary ready".into(),
        (JobStatus::Writing { .. }, Some(part)) => format!("summarizing {part}"),
        (JobStatus::Writing { .. }, None) => "summarizing".into(),
    });
    let turns_left = activity.retry_in_turns as usize;
    let pause = (turns_left > 1).then(|| format!("retry in {}", counted(turns_left, "turn")));
    let request = activity.is_requested.then(|| "compaction requested".into());
    [switch, request, job, pause].into_iter().flatten().collect()
}

/// `5 min`
pub(super) fn idle_delay(view: &View) -> String {
    format!("{} min", (view.idle_settings.minutes(view.model) * 1e4).round() / 1e4)
}

/// The size at which the threshold is expected to compact.
fn expected_size(view: &View) -> Option<f64> {
    let threshold = view.threshold()?;
    if threshold.trigger != Trigger::Auto {
        return Some(threshold.limit);
    }
    let outlook = view.outlook();
    Some(if outlook.is_cramped() { view.ceiling() } else { outlook.expected_size() })
}

/// `compact 142k/200k · summary ready`
pub fn footer(view: &View, activity: &Activity) -> Option<String> {
    let is_auto = view.limit() == Some(Limit::Auto);
    let gauge = expected_size(view)
        .map(|size| format!("{}/{}{}", short(view.context.size), if is_auto { "~" } else { "" }, short(size)));
    let parts: Vec<String> = gauge.into_iter().chain(pending(activity)).collect();
    (view.settings.status && !parts.is_empty()).then(|| format!("compact {}", parts.join(" · ")))
}

pub fn overview(view: &View, activity: &Activity) -> String {
    let (model, context, totals) = (view.model, &view.context, activity.totals);
    let full = expected_size(view).unwrap_or(model.window);
    let window = |size: f64| if size.is_finite() { grouped(size) } else { "unknown".into() };
    let pending = pending(activity);
    let rows = [
        Some(("Model", format!("{}, window {}", model.key, window(model.window)))),
        Some(("Threshold", describe_limit(view))),
        view.threshold().filter(|threshold| threshold.trigger == Trigger::Auto).map(|_| ("Auto", explain_auto(view))),
        Some((
            "Context",
            format!(
                "{} {} of {} tokens{}",
                bar(context.size / full, 20),
                grouped(context.size),
                window(full),
                if context.is_reported { "" } else { " (estimated)" }
            ),
        )),
        Some((
            "Pi's compaction",
            match view.facts.compaction_enabled {
                true => format!("enabled, above {}", window(model.pi_trigger())),
                false => "disabled, so no threshold compacts. Enable it in /settings".into(),
            },
        )),
        Some(("Idle compaction", describe_idle(view, activity))),
        Some(("Pending", if pending.is_empty() { "nothing".into() } else { pending.join(", ") })),
        Some((
            "This session",
            format!(
                "{}, {} tokens freed, waited {}",
                counted(totals.compactions as usize, "compaction"),
                grouped(totals.freed),
                seconds(totals.waited_ms)
            ),
        )),
        Some((
            "Summaries",
            format!("{} used, {} discarded", dollars(totals.used_cost), dollars(totals.discarded_cost)),
        )),
    ];
    rows.into_iter().flatten().map(|(label, text)| format!("{label:<17}{text}")).collect::<Vec<_>>().join("\n")
}

pub(super) fn describe_limit(view: &View) -> String {
    let Some((limit, source)) = view.settings.limits.for_model(view.model) else {
        return "none. Set one with /autocompact 150k or /autocompact auto".into();
    };
    let source = match source {
        Source::Session => "set for this session",
        Source::ModelLimits => "from modelLimits in settings",
        Source::DefaultLimit => "from defaultLimit in settings",
    };
    match limit {
        Limit::Off => format!("off ({source})"),
        Limit::Auto => format!("auto ({source})"),
        Limit::Tokens(tokens) => format!(
            "{} tokens ({source}){}",
            grouped(tokens),
            never_fires(view).map(|why| format!(". {why}")).unwrap_or_default()
        ),
    }
}

pub(super) fn never_fires(view: &View) -> Option<String> {
    let pi_trigger = view.model.pi_trigger();
    view.threshold().filter(|threshold| threshold.trigger == Trigger::Threshold && threshold.limit > pi_trigger).map(
        |_| {
            format!(
                "It lies above Pi's own trigger at {}, so Pi compacts first and it will never fire",
                grouped(pi_trigger)
            )
        },
    )
}

pub(super) fn explain_auto(view: &View) -> String {
    let outlook = view.outlook();
    let (expected, floor) = (outlook.expected_size(), policy::floor(outlook.model));
    let are_typical = Prices::of(outlook.model).are_typical;
    let balance = match are_typical {
        true => format!("{:.0}% of what compacting costs", 100.0 * outlook.rent() / outlook.compaction_cost()),
        false if outlook.model.runs_locally() => {
            format!(
                "{} evaluated tokens against {} to compact",
                short(outlook.rent()),
                short(outlook.compaction_cost())
            )
        }
        false => format!("{} against {} to compact", dollars(outlook.rent()), dollars(outlook.compaction_cost())),
    };
    let decision = match outlook.price_step() {
        _ if outlook.is_cramped() => "Pi's reserveTokens and keepRecentTokens leave this window no room to choose, \
                                          so it compacts as the window fills. Lower them for this model"
            .into(),
        _ if outlook.is_due() => {
            format!("Carrying the surplus has cost {balance}, so it compacts now, at {}", short(outlook.size))
        }
        Some(step) if expected >= outlook.hard_limit() => {
            format!("It expects to compact at {}, to stay below the price step at {}", short(expected), short(step))
        }
        None if expected >= outlook.hard_limit() => {
            format!("It expects to compact at {}, ahead of Pi's own trigger", short(expected))
        }
        _ if outlook.size < floor => {
            format!(
                "Contexts below {} are left alone; it expects to compact at about {}",
                short(floor),
                short(expected)
            )
        }
        _ => format!("Carrying the surplus has cost {balance}; it expects to compact at about {}", short(expected)),
    };
    let basis = match are_typical {
        true => " This model has no prices, so typical ratios are used.",
        false if outlook.model.runs_locally() => {
            " This model is local, so its cost is the tokens that its server evaluates."
        }
        false => "",
    };
    format!("{decision}.{basis}")
}

fn describe_idle(view: &View, activity: &Activity) -> String {
    let settings = view.idle_settings;
    if !settings.is_on(view.facts.compaction_enabled) {
        return if settings.valid { "off" } else { "off until its settings are fixed" }.into();
    }
    let due_at = activity.idle_due_at.filter(|_| view.context.size >= settings.token_threshold);
    let countdown = due_at.map(|at| format!(", due in {:.0} s", (at - view.facts.now) / 1000.0)).unwrap_or_default();
    format!("after {} at {} tokens or more{countdown}", idle_delay(view), grouped(settings.token_threshold))
}
