//! What is true in Pi at the moment of an event.

use napi_derive::napi;

/// Dollars per million tokens, for prompts larger than `above`.
#[napi(object)]
#[derive(Clone, Copy, Debug, Default)]
pub struct PriceTier {
    pub above: f64,
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// `provider/id`
    pub key: String,
    /// Infinite when unknown.
    pub window: f64,
    /// What a local server says of its window. The core then lowers `window` to it, and keeps Pi's in `declared_window`.
    pub served_window: Option<f64>,
    pub declared_window: Option<f64>,
    /// That server refuses a prompt that is too large, as not all do.
    pub refuses_excess: Option<bool>,
    /// That server has unloaded the model, or loaded it anew, since it last answered us.
    pub has_lost_cache: Option<bool>,
    /// It is a virtual model, whose answers come under the names of others.
    pub is_router: Option<bool>,
    /// Pi's effective `keepRecentTokens`.
    pub keep_recent: f64,
    /// Pi's effective `reserveTokens`.
    pub reserve: f64,
    /// Set where the user has left that value at Pi's default, so that one which suits the window may replace it.
    pub default_keep_recent: Option<f64>,
    pub default_reserve: Option<f64>,
    pub prices: Vec<PriceTier>,
    /// As the model declares it, and as its provider documents it.
    pub cache_lifetime_ms: Option<f64>,
    pub documented_cache_ms: Option<f64>,
    /// It has no prices, and its server is on the user's computer or local network.
    pub is_local: bool,
    /// A subscription pays for it, so its prices only stand for usage.
    pub is_subscribed: Option<bool>,
}

impl Model {
    /// Its server has less room than Pi believes, and may drop the front of a prompt without a word.
    pub fn may_cut_silently(&self) -> bool {
        self.is_overdeclared() && self.refuses_excess != Some(true)
    }

    pub fn is_overdeclared(&self) -> bool {
        self.declared_window.is_some_and(|declared| self.window < declared)
    }

    pub fn provider(&self) -> &str {
        self.key.split('/').next().unwrap_or_default()
    }

    pub fn known_cache_ms(&self) -> Option<f64> {
        self.cache_lifetime_ms.or(self.documented_cache_ms)
    }

    /// The tail that Pi itself would keep.
    pub fn stock_keep_recent(&self) -> f64 {
        self.default_keep_recent.unwrap_or(self.keep_recent)
    }

    /// The size above which Pi tries to compact, whether or not we let it.
    pub fn stock_trigger(&self) -> f64 {
        self.declared_window.unwrap_or(self.window) - self.default_reserve.unwrap_or(self.reserve)
    }

    /// The size above which Pi stops to compact by itself.
    pub fn pi_trigger(&self) -> f64 {
        self.window - self.reserve
    }
}

#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub now: f64,
    pub model: Model,
    /// The model that `piAutocompact.summaryModel` names, if Pi knows it.
    pub summary_model: Option<Model>,
    pub compaction_enabled: bool,
    /// Another extension handles `session_before_compact`.
    pub others_listen: bool,
    /// One of those wrote the summary, in this session or an earlier one.
    pub others_write: bool,
    /// Another extension can change requests.
    pub has_filter: bool,
    /// Another extension has taken something out of requests, so they are smaller than their messages.
    pub has_hidden: bool,
    /// One could, and we did not watch the branch's last request.
    pub has_unwatched_filter: bool,
    /// Pi is neither running nor compacting.
    pub idle: bool,
    pub has_queued_messages: bool,
    pub has_ui: bool,
    /// The session is stored, so someone may resume it.
    pub has_file: bool,
    /// A `!command` of the user's is running.
    pub is_shell_running: bool,
    /// The TUI, where a dialog takes whatever is typed next.
    pub has_terminal: bool,
    /// The host holds the agent's last request and can send it again.
    pub can_repeat_request: bool,
    /// It could, once this model has had a request.
    pub could_repeat_request: bool,
    /// How long Pi lets a connection stay silent. Infinite for no limit.
    pub silence_limit_ms: f64,
    /// When a summary request last streamed anything but a keep-alive.
    pub summary_heard_at: f64,
    /// When the user last pressed a key, or was otherwise seen to be there.
    pub typed_at: f64,
    /// Writing to the session now would change what `pi -c` opens or shows.
    pub would_change_resume: bool,
    /// That is because another terminal has continued or deleted this very session.
    pub is_overtaken: bool,
}

/// The tokens and dollars of one or more summary requests.
#[napi(object)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spending {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub input_cost: f64,
    pub output_cost: f64,
    pub cache_read_cost: f64,
    pub cache_write_cost: f64,
    pub cost: f64,
}

impl Spending {
    pub fn prompt(&self) -> f64 {
        self.input + self.cache_read + self.cache_write
    }
}

impl std::ops::AddAssign for Spending {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.output += more.output;
        self.cache_read += more.cache_read;
        self.cache_write += more.cache_write;
        self.input_cost += more.input_cost;
        self.output_cost += more.output_cost;
        self.cache_read_cost += more.cache_read_cost;
        self.cache_write_cost += more.cache_write_cost;
        self.cost += more.cost;
    }
}
