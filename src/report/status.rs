//! The footer and the answer to a bare `/autocompact`.

use super::layout::labelled;
use super::remarks::cause;
use super::suggestion::choices;
use crate::economy::{Prices, is_billed, policy};
use crate::limits::{Choice, Limit, Source};
use crate::moment::View;
use crate::protocol::{Occasion, Totals, Trigger};
use crate::reasons::Failure;
use crate::settings::IdleSettings;
use crate::text::{bar, columns, counted, dollars, grouped, seconds, short};

/// What the arbiter is doing.
pub struct Activity {
    pub switch: Option<SwitchStatus>,
    pub is_requested: bool,
    pub job: Option<JobStatus>,
    pub retry_in_turns: u32,
    /// Why the last summary failed, until one succeeds.
    pub trouble: Option<Failure>,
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
    let trouble = (activity.trouble.is_some() && job.is_none()).then(|| "summary failed".into());
    [switch, request, trouble, job, pause].into_iter().flatten().collect()
}

/// `5 min`
pub(super) fn idle_delay(view: &View) -> String {
    format!("{} min", (view.idle_settings.minutes(view.model) * 1e4).round() / 1e4)
}

/// The size that the threshold does not let the context pass.
fn upper_bound(view: &View) -> Option<f64> {
    let threshold = view.threshold()?;
    let has_no_room = threshold.trigger == Trigger::Auto && view.outlook().has_no_room();
    Some(if has_no_room { view.ceiling() } else { threshold.limit })
}

/// `compact 142k/200k · summary ready`. Where `auto` will compact depends on turns to come, so it names no size.
pub fn footer(view: &View, activity: &Activity) -> Option<String> {
    let threshold = view.threshold();
    let pending = pending(activity);
    if !view.settings.status || (threshold.is_none() && pending.is_empty()) {
        return None;
    }
    let limit = match threshold {
        Some(threshold) if threshold.trigger == Trigger::Auto => "/auto".into(),
        Some(threshold) => format!("/{}", short(threshold.limit)),
        None => String::new(),
    };
    let gauge = format!("compact {}{limit}", short(view.size().best));
    Some([gauge].into_iter().chain(pending).collect::<Vec<_>>().join(" · "))
}

pub fn overview(view: &View, activity: &Activity, occasion: Occasion) -> String {
    let held_back = occasion.held_back;
    let model = view.model;
    let context = &view.context;
    let totals = activity.totals;
    let full = upper_bound(view).unwrap_or(model.window);
    let window = |size: f64| if size.is_finite() { grouped(size) } else { "unknown".into() };
    let spent = |cost: f64| match model.is_subscribed {
        Some(true) => format!("{:.0}% of this session's usage", 100.0 * cost / occasion.session_cost.max(cost)),
        _ => dollars(cost),
    };
    let pending = pending(activity);
    let rows = [
        Some(("Model", format!("{}, window {}", model.key, window(model.window)))),
        Some(("Threshold", describe_limit(view))),
        view.threshold().filter(|threshold| threshold.trigger == Trigger::Auto).map(|_| ("Auto", explain_auto(view))),
        Some((
            "Context",
            format!(
                "{} {} of {} tokens{}",
                bar(context.size.best / full, 20),
                grouped(context.size.best),
                window(full),
                if context.is_reported { "" } else { " (estimated)" }
            ),
        )),
        Some(("Pi's compaction", describe_pi(view))),
        Some(("Recent messages", describe_tail(view))),
        Some(("Idle compaction", describe_idle(view, activity))),
        (held_back > 0).then(|| ("Held back", describe_held_back(held_back))),
        (!pending.is_empty()).then(|| ("Pending", pending.join(", "))),
        activity.trouble.as_ref().map(|failure| ("Last failure", describe_trouble(view, activity, failure))),
        listed([
            (totals.compactions, counted(totals.compactions as usize, "compaction")),
            (totals.freed, format!("{} tokens freed", grouped(totals.freed))),
            (totals.compactions + totals.waited_ms, format!("waited {}", seconds(totals.waited_ms))),
        ])
        .map(|text| ("This session", text)),
        listed(
            [(totals.used_cost, "used"), (totals.discarded_cost, "discarded")]
                .map(|(cost, fate)| (cost, format!("{} {fate}", spent(cost)))),
        )
        .map(|text| ("Summaries", text)),
    ];
    labelled(rows.into_iter().flatten(), columns(occasion.width))
}

/// The texts whose figure is not zero.
fn listed<const N: usize>(figures: [(f64, String); N]) -> Option<String> {
    figures
        .into_iter()
        .filter(|(figure, _)| *figure > 0.0)
        .map(|(_, text)| text)
        .reduce(|list, next| format!("{list}, {next}"))
}

pub(super) fn describe_limit(view: &View) -> String {
    let limits = &view.settings.limits;
    let in_force = limits.in_force(view.model).map_or("none".into(), |(choice, source)| {
        let source = match source {
            Source::Session => "set for this session",
            Source::ModelLimits => "from modelLimits in settings",
            Source::DefaultLimit => "from defaultLimit in settings",
            Source::ProviderLimits => "the cap in providerLimits",
            Source::GlobalLimit => "the cap in globalLimit",
        };
        match (choice.limit(view.model), choice) {
            (Limit::Tokens(tokens), Choice::Percent(_)) => {
                format!("{} tokens, {choice} of the window ({source})", grouped(tokens))
            }
            (Limit::Tokens(tokens), Choice::Limit(_)) => format!("{} tokens ({source})", grouped(tokens)),
            (Limit::Off | Limit::Auto, _) => format!("{choice} ({source})"),
        }
    });
    let capped = limits.choice_for(view.model).filter(|&own| Some(own) != limits.in_force(view.model));
    let ignored = capped
        .map(|(own, _)| format!("This model's own {own} is above that cap"))
        .into_iter()
        .chain(limits.passed_over(view.model));
    let advice = view.limit().is_none().then(|| format!("Set one with {}", choices(view)));
    [in_force].into_iter().chain(ignored).chain(never_fires(view)).chain(advice).collect::<Vec<_>>().join(". ")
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
    let latest = short(outlook.hard_limit());
    let floor = policy::floor(outlook.model);
    let are_typical = Prices::of(outlook.model).are_typical;
    let paid = outlook.rent();
    let due = outlook.rent_limit();
    let balance = if outlook.model.is_local {
        format!("{} evaluated tokens ({} so far)", short(due), short(paid))
    } else if is_billed(outlook.model) {
        format!("{} ({} so far)", dollars(due), dollars(paid))
    } else {
        format!("more than compacting would ({:.0}% so far)", 100.0 * paid / due)
    };
    let bound = match outlook.price_step() {
        _ if outlook.cap.is_finite() && outlook.cap == outlook.hard_limit() => {
            format!(", and by your cap of {latest} at the latest")
        }
        Some(step) => format!(", and by {latest} at the latest, to stay below the price step at {}", short(step)),
        None if view.model.window.is_finite() => format!(", and by {latest} at the latest, ahead of Pi's own trigger"),
        None => String::new(),
    };
    let decision = if outlook.has_no_room() {
        "Pi's reserveTokens and keepRecentTokens leave this window no room to choose, \
         so it compacts as the window fills. Lower them for this model"
            .into()
    } else if outlook.is_due() {
        format!("Compacting pays now. It happens once a summary is ready{bound}")
    } else if outlook.size < floor && floor < outlook.hard_limit() {
        format!("Contexts below {} are left alone. Above that it compacts when it pays{bound}", short(floor))
    } else {
        format!("It compacts once resending old messages has cost {balance}{bound}")
    };
    let basis = match are_typical {
        true => " This model has no prices, so typical ratios are used.",
        false if outlook.model.is_local => " This model is local, so its cost is the tokens that its server evaluates.",
        false => "",
    };
    format!("{decision}.{basis}")
}

fn describe_held_back(count: u32) -> String {
    let messages = counted(count as usize, "compacted message");
    format!("{messages}, which another extension hid from the model or may have. /autocompact recall shows them to you")
}

fn describe_pi(view: &View) -> String {
    let trigger = view.model.pi_trigger();
    match trigger {
        _ if !view.facts.compaction_enabled => "disabled, so no threshold compacts. Enable it in /settings".into(),
        f64::INFINITY => "enabled, but the window is unknown".into(),
        ..=0.0 => {
            "enabled, after every turn, since reserveTokens takes the whole window. Lower it for this model".into()
        }
        _ if trigger != view.model.stock_trigger() => {
            format!("enabled, above {}, to suit this window", grouped(trigger))
        }
        _ => format!("enabled, above {}", grouped(trigger)),
    }
}

fn describe_tail(view: &View) -> String {
    let source = match view.has_own_tail() {
        true => format!("to suit this window, in place of Pi's {}", grouped(view.model.stock_keep_recent())),
        false => "by keepRecentTokens".into(),
    };
    format!("{} tokens are kept, {source}", grouped(view.model.keep_recent))
}

fn describe_trouble(view: &View, activity: &Activity, failure: &Failure) -> String {
    let next = match (activity.job, activity.retry_in_turns) {
        (Some(JobStatus::Writing { .. }), _) => "Another try is under way".into(),
        (_, 0) => "The next try comes when a summary is due".into(),
        (_, turns) => format!("The next try comes in {}", counted(turns as usize, "turn")),
    };
    let other_model = match view.settings.summary_model {
        Some(_) => "change piAutocompact.summaryModel",
        None => "set piAutocompact.summaryModel to another model",
    };
    let help = match failure {
        Failure::Unauthorized(_) => "Check the provider's key or run /login, and then".into(),
        Failure::TooLarge(_) => "Check that contextWindow in models.json is what the server takes, and then".into(),
        Failure::Stalled => format!("Raise httpIdleTimeoutMs or {other_model}, and then"),
        Failure::Error(_) | Failure::BadSummary(_) => format!("If it goes on, {other_model}. You can"),
        Failure::TooManyParts { .. } => return format!("{}.", cause(failure)),
        Failure::NothingToRead | Failure::HistoryChanged | Failure::NotStored => "You can".into(),
    };
    format!("{}. {next}. {help} run /compact to try at once", cause(failure))
}

fn describe_idle(view: &View, activity: &Activity) -> String {
    let settings = view.idle_settings;
    if !view.compacts_when_idle() {
        let why = match settings {
            IdleSettings { valid: false, .. } => " until its settings are fixed",
            IdleSettings { is_set: false, .. } if view.model.is_local => {
                " on a local model, unless you set idleCompaction"
            }
            _ => "",
        };
        return format!("off{why}");
    }
    if view.is_undone() {
        return "off until the next compaction, since you have undone one".into();
    }
    let due_at = if view.size().best >= settings.token_threshold { activity.idle_due_at } else { None };
    let countdown = due_at.map(|at| format!(", due in {:.0} s", (at - view.facts.now) / 1000.0)).unwrap_or_default();
    format!("after {} at {} tokens or more{countdown}", idle_delay(view), grouped(settings.token_threshold))
}
