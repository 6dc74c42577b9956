//! What the user had a summary leave out, and so must not come back beside it.

use crate::past::summary::reading::item;
use crate::protocol::Listing;
use crate::text::head;

const OPEN: &str = "<leave-out>";
const CLOSE: &str = "</leave-out>";
/// A shorter piece would be found inside other words.
const LEAST_BYTES: usize = 3;
const MOST_PIECES: usize = 200;
/// The host makes a regular expression of each.
const MOST_BYTES: usize = 10_000;

pub const QUESTION: &str = "The messages and tool calls of the conversation are also kept word for word, beside \
    your summary. So end your answer with a <leave-out></leave-out> block. If the user, after \"Additional focus\" above, \
    says to omit or forget something, copy each secret, name or sentence that they mean into the block, exactly and \
    one to a line. For a long text that runs to the end of its message, copy its first line and add three dots. \
    Otherwise leave the block empty.";

/// What models write in a block that is meant to be empty.
const NO_PIECE: [&str; 6] = ["none", "nothing", "n/a", "empty", "null", "nil"];

/// Parts an answer to `QUESTION` into the summary and the pieces. An answer with no list leaves nothing out.
pub fn listing(answer: &str) -> Listing {
    let is_block = |(before, rest): &(&str, &str)| before.ends_with('\n') || rest.contains(CLOSE);
    let Some((before, rest)) = answer.rsplit_once(OPEN).filter(is_block) else {
        return Listing { summary: answer.into(), pieces: Vec::new() };
    };
    let (block, after) = rest.split_once(CLOSE).unwrap_or((rest, ""));
    let mut pieces: Vec<String> = block.lines().filter_map(piece).take(MOST_PIECES).collect();
    // A piece that holds another is replaced first.
    pieces.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    pieces.dedup();
    Listing { summary: format!("{}{after}", before.trim_end()), pieces }
}

fn piece(line: &str) -> Option<String> {
    let text = item(line.trim()).trim_matches(['`', '"']);
    let word = text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    if text.len() < LEAST_BYTES || word.is_empty() || NO_PIECE.contains(&word.as_str()) {
        return None;
    }
    Some(if text.len() > MOST_BYTES { format!("{}...", head(text, MOST_BYTES)) } else { text.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_is_no_part_of_the_summary() {
        for answer in ["S\n<leave-out>- `x y`</leave-out>", "S\n<leave-out>1. x y", "S\n\n<leave-out>\"x y\""] {
            let Listing { summary, pieces } = listing(answer);
            assert_eq!((summary.as_str(), pieces), ("S", vec!["x y".to_owned()]));
        }
    }

    #[test]
    fn only_what_is_listed_is_left_out() {
        let pieces = |block: &str| listing(&format!("S\n<leave-out>{block}</leave-out>")).pieces;
        assert_eq!(pieces("\na\nAcme\nAcme Corp\nAcme"), ["Acme Corp", "Acme"]);
        assert_eq!(pieces(&"x".repeat(50_000)), ["x".repeat(MOST_BYTES) + "..."]);
        for nothing in ["", "None", "(none)", "- *None.*", "N/A", "..."] {
            assert_eq!(pieces(nothing), [""; 0], "{nothing}");
        }
        assert_eq!(listing("Nothing for the <leave-out> block.\nS").pieces, [""; 0]);
    }
}
