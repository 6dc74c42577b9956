//! Plots for a terminal.

use crate::text::short;

const MOST_COLUMNS: usize = 56;
/// The labels and the axis.
const MARGIN_COLUMNS: usize = 8;
const HEIGHT: usize = 8;

/// Two series of context sizes over the same requests, the second drawn in front of the first.
pub fn plot(behind: &[f64], in_front: &[f64], width: usize) -> Vec<String> {
    let count = width.saturating_sub(MARGIN_COLUMNS).clamp(1, MOST_COLUMNS);
    let behind = columns(behind, count);
    let in_front = columns(in_front, count);
    let top = behind.iter().chain(&in_front).copied().fold(1.0, f64::max);
    let line = |level: usize| {
        let reaches = |size: f64| size / top * HEIGHT as f64 >= level as f64 - 0.5;
        let mark = |(&behind, &in_front)| match (reaches(in_front), reaches(behind)) {
            (true, _) => '█',
            (_, true) => '░',
            _ => ' ',
        };
        let label =
            if level.is_multiple_of(HEIGHT / 2) { short(top * level as f64 / HEIGHT as f64) } else { String::new() };
        format!("{label:>6} │{}", behind.iter().zip(&in_front).map(mark).collect::<String>()).trim_end().to_owned()
    };
    (1..=HEIGHT).rev().map(line).chain([format!("{:>6} └{}", 0, "─".repeat(behind.len()))]).collect()
}

/// The peak of each stretch of requests that shares a column.
fn columns(sizes: &[f64], count: usize) -> Vec<f64> {
    sizes
        .chunks(sizes.len().div_ceil(count).max(1))
        .map(|stretch| stretch.iter().copied().fold(0.0, f64::max))
        .collect()
}
