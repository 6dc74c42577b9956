//! The footer and the answer to a bare `/autocompact`.

use super::{Arbiter, Moment};
use crate::economy::{Prices, policy};
use crate::limits::{Limit, Source};
use crate::protocol::Trigger;
use crate::text::{bar, counted, dollars, grouped, seconds, short};

impl Arbiter {
    fn pending(&self) -> Vec<String> {
        let job = self.job.as_ref().and_then(|job| match (job.is_running(), job.progress()) {
            (true, Some(part)) => Some(format!("summarizing {part}")),
            (true, None) => Some("summarizing".into()),
            (false, _) => job.ready().map(|_| "summary ready".into()),
        });
        let turns_left = self.backoff.turns_left() as usize;
        let pause = (turns_left > 1).then(|| format!("retry in {}", counted(turns_left, "turn")));
        let request = self.request.as_ref().map(|_| "compaction requested".into());
        [self.switch.as_ref().map(|switch| switch.describe()), request, job, pause].into_iter().flatten().collect()
    }

    /// The size at which the threshold is expected to compact.
    fn expected_size(&self, now: &Moment) -> Option<f64> {
        let threshold = self.threshold(now)?;
        if threshold.trigger != Trigger::Auto {
            return Some(threshold.limit);
        }
        let outlook = self.outlook(now);
        Some(if outlook.is_cramped() { self.lessons.ceiling(outlook.model) } else { outlook.expected_size() })
    }

    /// `compact 142k/200k · summary ready`
    pub(super) fn status(&self, now: &Moment) -> Option<String> {
        let is_auto = matches!(self.settings.limits.for_model(&now.facts.model), Some((Limit::Auto, _)));
        let gauge = self
            .expected_size(now)
            .map(|size| format!("{}/{}{}", short(now.context.size), if is_auto { "~" } else { "" }, short(size)));
        let parts: Vec<String> = gauge.into_iter().chain(self.pending()).collect();
        (self.settings.status && !parts.is_empty()).then(|| format!("compact {}", parts.join(" · ")))
    }

    pub(super) fn report(&self, now: &Moment) -> String {
        let (model, context, totals) = (&now.facts.model, &now.context, self.totals);
        let full = self.expected_size(now).unwrap_or(model.window);
        let window = |size: f64| if size.is_finite() { grouped(size) } else { "unknown".into() };
        let pending = self.pending();
        let rows = [
            Some(("Model", format!("{}, window {}", model.key, window(model.window)))),
            Some(("Threshold", self.describe_limit(now))),
            self.threshold(now)
                .filter(|threshold| threshold.trigger == Trigger::Auto)
                .map(|_| ("Auto", self.explain_auto(now))),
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
                match now.facts.compaction_enabled {
                    true => format!("enabled, above {}", window(model.pi_trigger())),
                    false => "disabled, so no threshold compacts. Enable it in /settings".into(),
                },
            )),
            Some(("Idle compaction", self.describe_idle(now))),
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

    pub(super) fn describe_limit(&self, now: &Moment) -> String {
        let Some((limit, source)) = self.settings.limits.for_model(&now.facts.model) else {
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
                self.never_fires(now).map(|why| format!(". {why}")).unwrap_or_default()
            ),
        }
    }

    pub(super) fn never_fires(&self, now: &Moment) -> Option<String> {
        let pi_trigger = now.facts.model.pi_trigger();
        self.threshold(now)
            .filter(|threshold| threshold.trigger == Trigger::Threshold && threshold.limit > pi_trigger)
            .map(|_| {
                format!(
                    "It lies above Pi's own trigger at {}, so Pi compacts first and it will never fire",
                    grouped(pi_trigger)
                )
            })
    }

    pub(super) fn explain_auto(&self, now: &Moment) -> String {
        let outlook = self.outlook(now);
        let (expected, floor) = (outlook.expected_size(), policy::floor(outlook.model));
        let are_typical = Prices::of(outlook.model).are_typical;
        let balance = match are_typical {
            true => format!("{:.0}% of what compacting costs", 100.0 * outlook.rent() / outlook.compaction_cost()),
            false => format!("{} against {} to compact", dollars(outlook.rent()), dollars(outlook.compaction_cost())),
        };
        let decision = match outlook.price_step() {
            _ if outlook.is_cramped() => {
                "Pi's reserveTokens and keepRecentTokens leave this window no room to choose, \
                                          so it compacts as the window fills. Lower them for this model"
                    .into()
            }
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
        format!(
            "{decision}.{}",
            if are_typical { " This model has no prices, so typical ratios are used." } else { "" }
        )
    }

    fn describe_idle(&self, now: &Moment) -> String {
        let settings = &self.idle_settings;
        if !settings.is_on(now.facts.compaction_enabled) {
            return if settings.valid { "off" } else { "off until its settings are fixed" }.into();
        }
        let due_at = self.idle_due_at(now).filter(|_| now.context.size >= settings.token_threshold);
        let countdown = due_at.map(|at| format!(", due in {:.0} s", (at - now.facts.now) / 1000.0)).unwrap_or_default();
        format!(
            "after {} at {} tokens or more{countdown}",
            self.idle_delay(&now.facts.model),
            grouped(settings.token_threshold)
        )
    }
}
