//! When the agent's provider is free for a summary.
//!
//! Most providers take a summary beside the agent's request. A *serial* one, such as a local server, takes one at a
//! time. There a summary starts only in a *gap*, while a tool runs or the user thinks, and gives way when the agent
//! asks again. A *collision* is a request of the agent's that fails beside a summary: two show a provider to be serial.

use crate::moment::View;

/// A shorter gap is not worth starting in. It doubles each time that a summary has to give way.
const LEAST_GAP_MS: f64 = 1000.0;

#[derive(Clone, Copy, Debug, Default)]
enum Server {
    #[default]
    Unwatched,
    /// It is answering the agent.
    Busy {
        is_shared: bool,
    },
    FreeSince(f64),
}

#[derive(Debug, Default)]
pub struct Traffic {
    server: Server,
    times_given_way: u32,
    /// How many of the agent's requests have failed beside the summary in flight.
    collisions: u32,
}

impl Traffic {
    /// Returns whether a summary that is in flight must give way.
    pub fn agent_asks(&mut self, view: &View, is_writing: bool) -> bool {
        self.server = Server::Busy { is_shared: is_writing && view.shares_provider() };
        let gives_way = is_writing && view.is_serial();
        self.times_given_way += u32::from(gives_way);
        gives_way
    }

    pub fn stop_watching(&mut self) {
        self.server = Server::Unwatched;
    }

    /// One that is not `ahead` of need holds up the agent's request, so they do not meet.
    pub fn summary_sent(&mut self, view: &View, ahead: bool) {
        self.collisions = 0;
        if let Server::Busy { is_shared } = &mut self.server {
            *is_shared |= ahead && view.shares_provider();
        }
    }

    /// Returns whether a summary ran beside the agent's request.
    pub fn agent_is_done(&mut self, view: &View) -> bool {
        let was_shared = matches!(self.server, Server::Busy { is_shared: true });
        self.server = Server::FreeSince(view.facts.now);
        was_shared
    }

    /// Returns whether it is the first beside this summary. One bad moment is one sighting, however often Pi retries.
    pub fn collided(&mut self) -> bool {
        self.collisions += 1;
        self.collisions == 1
    }

    pub fn compacted(&mut self) {
        self.times_given_way = 0;
    }

    pub fn gap_at(&self, view: &View) -> Option<f64> {
        let Server::FreeSince(since) = self.server else { return None };
        view.is_serial().then(|| since + LEAST_GAP_MS * 2f64.powi(self.times_given_way.min(16) as i32))
    }

    /// True at most once a gap.
    pub fn take_gap(&mut self, view: &View) -> bool {
        let has_come = self.gap_at(view).is_some_and(|at| view.facts.now >= at);
        if has_come {
            self.server = Server::Unwatched;
        }
        has_come
    }
}
