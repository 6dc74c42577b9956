//! What to do about a request of the agent's that failed, given what has been tried.
//!
//! Stock Pi retries a passing error, and compacts once for an overflow that it recognises. We add a remedy only where
//! the provider has named the size as the cause, or where something of ours may be the cause. All else is left to Pi.

use crate::protocol::Ending;

/// Each compaction shrinks the context, and four cover a declared window eight times too large.
const MOST_COMPACTIONS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Send it again. One odd refusal proves nothing, and some are cured by what the host now leaves out.
    Repeat,
    /// Send it again once our summary request is out of its way.
    RepeatAlone,
    /// Send it again with only the summary and the pins, which is nearly what stock Pi would have sent.
    RepeatWithoutRecord,
    /// Compact, and send it again.
    Compact,
}

/// What is known of the request besides its ending.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// It was larger than the window, or a limit that has been learnt, leaves room for.
    pub is_oversized: bool,
    pub was_beside_summary: bool,
    /// It held a record, and nothing suggests that its size is at fault.
    pub record_is_suspect: bool,
    /// The answer before this one was stopped for its content too.
    pub was_stopped_before: bool,
    /// Stock Pi would find something to compact, and so would send it again.
    pub pi_has_cut: bool,
}

/// `tried` holds the remedies since the model last answered, oldest first.
pub fn next(ending: Ending, request: Circumstances, tried: &[Remedy]) -> Option<Remedy> {
    let was_just_repeated = tried.last() == Some(&Remedy::Repeat);
    let compactions = tried.iter().filter(|&&remedy| remedy == Remedy::Compact).count();
    let compact = (compactions < MOST_COMPACTIONS).then_some(Remedy::Compact);
    let may_drop_record = request.record_is_suspect && !tried.contains(&Remedy::RepeatWithoutRecord);
    match ending {
        Ending::TooLarge | Ending::Starved if request.is_oversized => compact,
        _ if request.was_beside_summary && ending.is_failure() => Some(Remedy::RepeatAlone),
        Ending::TooLarge | Ending::TooHeavy if request.is_oversized || was_just_repeated => compact,
        Ending::TooLarge | Ending::TooHeavy => Some(Remedy::Repeat),
        Ending::Blocked | Ending::Refused if may_drop_record && !was_just_repeated => Some(Remedy::Repeat),
        Ending::Blocked | Ending::Refused if may_drop_record => Some(Remedy::RepeatWithoutRecord),
        Ending::StoppedForContent if may_drop_record && request.was_stopped_before => Some(Remedy::RepeatWithoutRecord),
        Ending::Mendable if !was_just_repeated => Some(Remedy::Repeat),
        Ending::FalseOverflow if request.pi_has_cut && !was_just_repeated => Some(Remedy::Repeat),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Remedy::*;
    use super::*;
    use Ending::*;

    #[test]
    fn a_remedy_follows_only_a_word_on_size_or_something_of_ours() {
        let cases: [(Ending, &str, &[Remedy], Option<Remedy>); 29] = [
            (Complete, "oversized beside record", &[], None),
            (TooLarge, "", &[], Some(Repeat)),
            (TooLarge, "", &[Repeat], Some(Compact)),
            (TooLarge, "", &[Repeat, Compact], Some(Repeat)),
            (TooLarge, "oversized", &[], Some(Compact)),
            (TooLarge, "oversized beside", &[], Some(Compact)),
            (TooLarge, "beside", &[], Some(RepeatAlone)),
            (TooLarge, "oversized", &[Compact; 4], None),
            (TooHeavy, "", &[], Some(Repeat)),
            (TooHeavy, "", &[Repeat], Some(Compact)),
            (Starved, "oversized", &[], Some(Compact)),
            (Starved, "beside", &[], None),
            (Failed, "oversized record cut", &[], None),
            (Failed, "beside", &[], Some(RepeatAlone)),
            (Refused, "oversized cut", &[], None),
            (Refused, "record", &[], Some(Repeat)),
            (Refused, "record", &[Repeat], Some(RepeatWithoutRecord)),
            (Refused, "record", &[Repeat, RepeatWithoutRecord], None),
            (Blocked, "", &[], None),
            (Blocked, "record beside", &[], Some(Repeat)),
            (Blocked, "record", &[Repeat], Some(RepeatWithoutRecord)),
            (StoppedForContent, "record", &[], None),
            (StoppedForContent, "record again", &[], Some(RepeatWithoutRecord)),
            (Mendable, "", &[], Some(Repeat)),
            (Mendable, "", &[Repeat], None),
            (FalseOverflow, "cut", &[], Some(Repeat)),
            (FalseOverflow, "cut", &[Repeat], None),
            (FalseOverflow, "oversized", &[], None),
            (Barred, "oversized record cut", &[], None),
        ];
        for (ending, given, tried, expected) in cases {
            let request = Circumstances {
                is_oversized: given.contains("oversized"),
                was_beside_summary: given.contains("beside"),
                record_is_suspect: given.contains("record"),
                was_stopped_before: given.contains("again"),
                pi_has_cut: given.contains("cut"),
            };
            assert_eq!(next(ending, request, tried), expected, "{ending:?}, {given}, after {tried:?}");
        }
    }
}
