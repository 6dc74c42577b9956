//! A ledger as `/autocompact advise` shows it.

use super::chart;
use super::ledger::Ledger;
use crate::economy::amount;
use crate::protocol::{PolicyCost, ReportOptions};
use crate::text::{bar, counted, short};

const BAR_COLUMNS: usize = 20;
/// The width of the table with its bars.
const WIDE_COLUMNS: usize = 70;
/// An estimate further than this from the recorded cost is explained.
const GAP_SHARE: f64 = 0.1;
/// Fewer sessions or requests than this say too little to set a default for all models.
const ENOUGH_SESSIONS: usize = 3;
const ENOUGH_REQUESTS: f64 = 200.0;

pub fn write(ledger: &Ledger, options: &ReportOptions) -> String {
    let width = crate::text::columns(options.width);
    let stock = ledger.stock();
    let best = ledger.recommended();
    let shown = if std::ptr::eq(best, stock) { ledger.auto() } else { best };
    let sessions = counted(ledger.sessions, "session");
    let requests = counted(stock.total.requests as usize, "request");
    let mut lines = vec![match ledger.is_local {
        true => format!("Estimated tokens that a local server evaluates for {sessions} ({requests}):"),
        false => format!("Estimated cost of {sessions} ({requests}):"),
    }];
    lines.extend(table(ledger, width >= WIDE_COLUMNS));
    lines.push(format!("\nContext over the largest session: ░ stock Pi, █ {}", shown.total.policy));
    lines.extend(chart::plot(&stock.largest, &shown.largest, width));
    let is_saved = options.saved_choice.as_ref() == Some(&shown.total.policy);
    lines.push(format!("\n{}", recommendation(ledger, is_saved)));
    // What suits a local model's window and speed says nothing about other models.
    let is_general = !ledger.is_local && ledger.sessions >= ENOUGH_SESSIONS && stock.total.requests >= ENOUGH_REQUESTS;
    let flag = if is_general { "--save-all" } else { "--save" };
    lines.extend((!is_saved).then(|| format!("  /autocompact {} {flag}", shown.total.policy)));
    lines.push("\nThese are estimates that hold the agent's behaviour fixed.".into());
    lines.extend(caveats(ledger, options));
    lines.join("\n")
}

fn table(ledger: &Ledger, has_bars: bool) -> Vec<String> {
    let recorded = Some(&ledger.recorded).filter(|recorded| recorded.cost > 0.0);
    let totals: Vec<&PolicyCost> = recorded.into_iter().chain(ledger.offered().map(|account| &account.total)).collect();
    let dearest = totals.iter().map(|total| total.cost).fold(0.0, f64::max);
    let line = |mark: char, [policy, bar, cost, share, compactions, context]: [&str; 6]| {
        let bar = if has_bars { format!("{bar:<BAR_COLUMNS$} ") } else { String::new() };
        format!("{mark} {policy:<9}{bar}{cost:>9} {share:>5} {compactions:>11} {context:>9}")
    };
    let row = |total: &PolicyCost| {
        let cells = [
            &total.policy,
            &bar(total.cost / dearest, BAR_COLUMNS),
            &amount(total.cost, ledger.is_local),
            &format!("{:.0}%", 100.0 * total.cost / ledger.stock().total.cost),
            &total.compactions.to_string(),
            &short(total.prompt_tokens / total.requests),
        ];
        line(if total.policy == ledger.recommended().total.policy { '>' } else { ' ' }, cells.map(String::as_str))
    };
    let unit = if ledger.is_local { "tokens" } else { "cost" };
    let header = line(' ', ["policy", "", unit, "share", "compactions", "mean size"]);
    [header].into_iter().chain(totals.iter().copied().map(row)).collect()
}

fn recommendation(ledger: &Ledger, is_saved: bool) -> String {
    let [stock, best, cheapest] = [ledger.stock(), ledger.recommended(), ledger.cheapest()].map(|of| &of.total);
    if best.policy == stock.policy {
        let next = if is_saved {
            "Your settings already choose auto, which suits longer ones."
        } else {
            "For longer ones, run:"
        };
        return format!("No policy clearly beats stock Pi on these sessions. {next}");
    }
    let saving = |dearer: &PolicyCost, cheaper: &PolicyCost| match amount(dearer.cost - cheaper.cost, ledger.is_local) {
        tokens if ledger.is_local => format!("{tokens} tokens"),
        dollars => dollars,
    };
    let compactions = |total: &PolicyCost| counted(total.compactions as usize, "compaction");
    let recorded = &ledger.recorded;
    let against_recorded = match (recorded.cost > 0.0, best.cost < recorded.cost) {
        (false, _) => String::new(),
        (true, true) => format!(" It would have cost {} less than these sessions really did.", saving(recorded, best)),
        (true, false) => format!(" It would have cost {} more than these sessions really did.", saving(best, recorded)),
    };
    let mut text = format!(
        "{}: {}.{against_recorded} It takes {:.2} of stock Pi's estimate, with {} where stock Pi makes {}.",
        if is_saved { "Best" } else { "Recommended" },
        best.policy,
        best.cost / stock.cost,
        compactions(best),
        stock.compactions
    );
    if cheapest.policy != best.policy {
        text += &format!(
            " {} would save {} more, with {}, but that is within the error of the estimate, \
             and only auto adapts to other models and prices.",
            cheapest.policy,
            saving(best, cheapest),
            compactions(cheapest)
        );
    }
    text + if is_saved { "\nYour settings already choose it." } else { "\nTo use it and keep it, run:" }
}

fn caveats(ledger: &Ledger, options: &ReportOptions) -> Vec<String> {
    let stand_ins = ledger.stand_ins.iter().map(String::as_str).collect::<Vec<_>>().join(" or ");
    let mut lines = Vec::new();
    if let Some(cause) = cause_of_gap(ledger) {
        lines.push(format!("The recorded figure differs from stock Pi's because {cause}."));
    }
    let is_wasted = |total: &&PolicyCost| {
        total.compactions == 0.0 && total.cost >= 1.005 * ledger.unset().total.cost.max(ledger.stock().total.cost)
    };
    for total in ledger.offered().map(|account| &account.total).filter(is_wasted) {
        lines.push(format!(
            "{} costs more with no compaction: it pays for a summary ahead of need, and the session ends first.",
            total.policy
        ));
    }
    if !stand_ins.is_empty() {
        lines.push(format!("Some models, such as those that Pi does not know, were treated as {stand_ins}."));
    }
    if ledger.has_typical_prices {
        lines.push("Models with no prices were given typical ones, so read the shares, not the dollars.".into());
    }
    if options.has_subscription && !ledger.is_local {
        lines.push("On a subscription, dollars stand for usage at list prices. They are not a bill.".into());
    }
    lines
}

fn cause_of_gap(ledger: &Ledger) -> Option<String> {
    let recorded = &ledger.recorded;
    let stock = &ledger.stock().total;
    let is_far = |cost: f64| (cost / recorded.cost - 1.0).abs() > GAP_SHARE;
    if recorded.cost <= 0.0 || !is_far(stock.cost) {
        return None;
    }
    Some(if is_far(ledger.repriced) && !ledger.stand_ins.is_empty() {
        "the replay uses another model's prices and window".into()
    } else if recorded.compactions != stock.compactions {
        let compactions = counted(recorded.compactions as usize, "compaction");
        format!("the sessions ran with other settings or windows, and had {compactions}")
    } else if ledger.is_local {
        "it leaves out summaries and what is read again after them".into()
    } else if is_far(ledger.repriced) {
        "the sessions were billed at other prices, or paid for requests that did not finish".into()
    } else {
        "the replay only estimates the size of each context, summary and what is read again".into()
    })
}
