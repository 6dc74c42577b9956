//! What happens in a *pause*, the time between the end of one run and the next prompt.
//!
//! The prompt cache expires in a long pause, and the next prompt then pays for the whole context again. Idle
//! compaction shrinks a large context once that has happened. Under `auto`, a summary is also written just before the
//! expiry, while reading is still cheap, and waits for the user's return.

use crate::moment::View;
use crate::protocol::{Ending, RowKind, Trigger};

/// Summarize at this share of the cache's lifetime, just ahead of Pi's own refresh at 90%.
const EXPIRY_SHARE: f64 = 0.85;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expiry {
    Ahead,
    /// A summary was prepared for a user who returns after this time.
    Covered(f64),
    Passed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Compaction {
    Ahead,
    /// It was due, and waits for the user's return.
    Owed,
    Fired,
    Passed,
}

/// Each of its two acts happens at most once, and nothing of it outlives it.
#[derive(Debug)]
struct Pause {
    since: f64,
    compaction: Compaction,
    expiry: Expiry,
}

#[derive(Debug, Default)]
pub struct Idleness {
    pause: Option<Pause>,
}

impl Idleness {
    pub fn begin(&mut self, view: &View) {
        self.pause = Some(Pause { since: view.facts.now, compaction: Compaction::Ahead, expiry: Expiry::Ahead });
    }

    /// Someone who only reads their way through the tree pays for one summary, which then waits for their prompt.
    pub fn moved(&mut self, view: &View, has_summary: bool) {
        match self.pause {
            Some(Pause { compaction: Compaction::Owed, .. }) if has_summary => {}
            Some(Pause { compaction: Compaction::Fired, .. }) => {}
            _ => self.begin(view),
        }
    }

    /// A move in the tree has left this pause's compaction behind, and its summary may serve the new branch.
    pub fn summary_found(&mut self, is_usable: bool) {
        if is_usable && matches!(self.pause, Some(Pause { compaction: Compaction::Fired, .. })) {
            self.put_off();
        }
    }

    pub fn end(&mut self) {
        self.pause = None;
    }

    /// The prompt may start no run, so a new pause begins.
    pub fn user_returned(&mut self, view: &View) {
        self.pause = Some(Pause { since: view.facts.now, compaction: Compaction::Ahead, expiry: Expiry::Passed });
    }

    /// The cache has expired, and a summary was prepared for that.
    pub fn has_summary_for_cold_cache(&self, view: &View) -> bool {
        matches!(self.pause, Some(Pause { expiry: Expiry::Covered(at), .. }) if view.facts.now >= at) && is_auto(view)
    }

    pub fn due_at(&self, view: &View) -> Option<f64> {
        let is_barred = view.history.last_failure(view.model).is_some_and(Ending::is_barred);
        let is_on = view.compacts_when_idle() && view.may_work_unasked() && !is_barred;
        let pause = self.pause.as_ref().filter(|pause| pause.compaction == Compaction::Ahead && is_on)?;
        let since_reply = view.history.entries().iter().rev().take_while(|entry| entry.row.kind != RowKind::Assistant);
        let refreshes = since_reply.filter(|entry| entry.row.kind == RowKind::CacheRefresh).map(|entry| entry.row.at);
        Some(
            refreshes.fold(pause.since.max(view.facts.typed_at), f64::max)
                + view.idle_settings.minutes(view.model) * 60_000.0,
        )
    }

    /// True at most once a pause.
    pub fn take_due(&mut self, view: &View) -> bool {
        let is_time = self.due_at(view).is_some_and(|at| view.facts.now >= at);
        let Some(pause) = &mut self.pause else { return false };
        if !is_time {
            return false;
        }
        let is_due = view.facts.idle && !view.facts.has_queued_messages && is_worth_compacting(view);
        pause.compaction = if is_due { Compaction::Fired } else { Compaction::Passed };
        is_due
    }

    pub fn put_off(&mut self) {
        if let Some(pause) = &mut self.pause {
            pause.compaction = Compaction::Owed;
        }
    }

    pub fn is_owed(&self, view: &View) -> bool {
        matches!(self.pause, Some(Pause { compaction: Compaction::Owed, .. }))
            && view.compacts_when_idle()
            && is_worth_compacting(view)
    }

    /// When to summarize ahead of the cache's expiry, and when that expiry is.
    fn expiry(&self, view: &View) -> Option<(f64, f64)> {
        self.pause
            .as_ref()
            .filter(|pause| pause.expiry == Expiry::Ahead && view.facts.has_ui && view.settings.prepare)?;
        let (touched_at, lifetime) = view.history.cache_touched_at().zip(view.model.cache_lifetime_ms)?;
        is_auto(view).then_some((touched_at + lifetime * EXPIRY_SHARE, touched_at + lifetime))
    }

    pub fn prepare_at(&self, view: &View) -> Option<f64> {
        self.expiry(view).map(|(at, _)| at)
    }

    /// Whether to prepare a summary for the user's return. It is asked once a pause.
    pub fn cover_expiry(&mut self, view: &View, is_free: bool) -> bool {
        let Some(((_, expires_at), pause)) = self.expiry(view).zip(self.pause.as_mut()) else { return false };
        let is_timely = is_free && view.facts.idle && view.facts.now < expires_at;
        let pays =
            is_timely && !view.is_just_undone() && view.context.is_reported && view.outlook().pays_before_expiry();
        pause.expiry = if pays { Expiry::Covered(expires_at) } else { Expiry::Passed };
        pays
    }

    pub fn is_covered(&self, view: &View) -> bool {
        matches!(self.pause, Some(Pause { expiry: Expiry::Covered(_), .. })) && is_auto(view)
    }
}

/// Whoever has undone a compaction does not want a break to make it again.
fn is_worth_compacting(view: &View) -> bool {
    view.context.is_reported && view.size().best >= view.idle_settings.token_threshold && !view.is_undone()
}

fn is_auto(view: &View) -> bool {
    view.threshold().is_some_and(|threshold| threshold.trigger == Trigger::Auto)
}
