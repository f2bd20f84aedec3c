//! Telling a change of the output from what varies anyway, given several runs on each side.

use std::collections::{HashMap, HashSet};

use super::{Difference, Line, Stream, differences, lines};
use crate::Record;

const MOST_DIFFERENCES: usize = 3;

/// The first few lines in which the runs `to` differ from the runs `from`, which are all of one program.
/// A number or a line that varies among the runs of either side is no difference between the two.
pub fn steady_differences(from: &[Record], to: &[Record]) -> Vec<Difference> {
    let Some(first) = from.first().filter(|_| !to.is_empty()) else { return Vec::new() };
    let stream = Stream::with_results(first);
    let of_rank = |rank: &crate::RankRecord| {
        let [from, to] = [from, to].map(|runs| {
            let whole = runs.iter().map(|run| {
                let rank = run.ranks.get(rank.rank.0 as usize).filter(|it| !stream.is_cut(it))?;
                Some(lines(run, stream.text(rank)))
            });
            whole.collect::<Option<Vec<_>>>()
        });
        let [from, to] = steady_lines([from?, to?]);
        Some(differences(rank.rank, &from, &to, MOST_DIFFERENCES))
    };
    first.judged().filter_map(of_rank).flatten().take(MOST_DIFFERENCES).collect()
}

/// The lines of each side's first run, without what varies on either side.
fn steady_lines(sides: [Vec<Vec<Line>>; 2]) -> [Vec<Line>; 2] {
    let mut varying = Varying::default();
    sides.iter().for_each(|runs| varying.learn(runs));
    sides
        .map(|runs| runs.into_iter().take(1).flatten().filter_map(|line| varying.remove_from(line)).collect())
}

/// Splits a line into its form, which is its words with a placeholder for each number, and those numbers.
fn form_and_numbers(key: &str) -> (String, Vec<&str>) {
    let is_number = |word: &&str| word.contains(|c: char| c.is_ascii_digit());
    let words = key.split(|c: char| " ,;:=()[]".contains(c));
    let form = Vec::from_iter(words.clone().map(|word| if is_number(&word) { "0" } else { word }));
    (form.join(" "), words.filter(is_number).collect())
}

#[derive(Default)]
struct Varying {
    /// The forms of the lines that runs print different numbers of.
    lines: HashSet<String>,
    /// For each form, the positions of the numbers that differ between runs.
    numbers: HashMap<String, HashSet<usize>>,
}

impl Varying {
    fn learn(&mut self, runs: &[Vec<Line>]) {
        let runs = Vec::from_iter(runs.iter().map(|run| {
            let mut by_form = HashMap::<String, Vec<Vec<&str>>>::new();
            for (form, numbers) in run.iter().map(|line| form_and_numbers(&line.key)) {
                by_form.entry(form).or_default().push(numbers);
            }
            by_form
        }));
        for (one, other) in runs.iter().zip(runs.iter().cycle().skip(1)) {
            for (form, ours) in one {
                let Some(theirs) = other.get(form).filter(|theirs| theirs.len() == ours.len()) else {
                    self.lines.insert(form.clone());
                    continue;
                };
                let places =
                    (0..ours[0].len()).filter(|place| column(ours, *place) != column(theirs, *place));
                self.numbers.entry(form.clone()).or_default().extend(places);
            }
        }
    }

    fn remove_from<'a>(&self, line: Line<'a>) -> Option<Line<'a>> {
        let (form, numbers) = form_and_numbers(&line.key);
        let is_steady = |place: &usize| !self.numbers.get(&form).is_some_and(|it| it.contains(place));
        let steady = Vec::from_iter((0..numbers.len()).filter(is_steady).map(|place| numbers[place]));
        (!self.lines.contains(&form)).then(|| Line { key: format!("{form} {}", steady.join(" ")), ..line })
    }
}

/// Returns the numbers at position `place` of `lines`, sorted so that the order of the lines does not matter.
fn column<'a>(lines: &[Vec<&'a str>], place: usize) -> Vec<&'a str> {
    let mut column = Vec::from_iter(lines.iter().map(|numbers| numbers[place]));
    column.sort_unstable();
    column
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(["at 6 after 31", "at 6 after 32"], ["at 20 after 33", "at 20 after 33"], Some("at 20 after 33"))]
    #[case(["at 6 after 31", "at 6 after 32"], ["at 6 after 33", "at 6 after 33"], None)]
    #[case(["a 1\na 2", "a 2\na 1"], ["a 1\na 3", "a 3\na 1"], Some("a 3"))]
    #[case(["in dirxy\nok", "in dirzw\nok"], ["in dirab\nok\nretry", "in dircd\nok"], None)]
    #[case(["ok", "ok"], ["ok\nWRONG", "ok\nWRONG"], Some("WRONG"))]
    fn only_what_is_steady_on_both_sides_differs(
        #[case] from: [&'static str; 2],
        #[case] to: [&'static str; 2],
        #[case] new: Option<&str>,
    ) {
        let run =
            |text: &'static str| Vec::from_iter(text.lines().map(|text| Line { text, key: text.into() }));
        let [from, to] = steady_lines([from, to].map(|runs| runs.map(run).into()));
        let found = differences(crate::Rank(0), &from, &to, 1).pop();
        assert_eq!(found.map(|it| it.to.unwrap()).as_deref(), new);
    }
}
