//! Telling an experiment that was run again from another one of the same name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rankle::{CaseResult, Evidence, Verdict};

use crate::counted;

/// A case, its variant, a toolchain and the evidence.
type ResultKey = (String, String, String, Evidence);

/// The packages and the image that a result ran on, or `None` if it did not run.
type Packages = Option<String>;

/// Collects the results of one file. Of several results for the same experiment and repeat, only the last is kept.
#[derive(Default)]
pub struct Experiments {
    results: Vec<CaseResult>,
    /// For each experiment, the packages that it ran on, each with its number from 1 among the experiments of that
    /// name.
    known: BTreeMap<(ResultKey, String), Vec<(Packages, usize)>>,
    counts: BTreeMap<ResultKey, usize>,
    /// Where each repeat of each experiment is in `results`.
    slots: BTreeMap<(ResultKey, u32), usize>,
    repeated: BTreeSet<usize>,
    /// The verdicts that needed attention before their experiments were run again.
    replaced: BTreeMap<usize, Verdict>,
}

impl Experiments {
    pub fn add(&mut self, mut result: CaseResult) {
        let number = self.number_of(&result);
        if number > 1 {
            let variant = if result.label() == result.case { "" } else { &result.variant };
            result.variant = format!("{variant}#{number}");
        }
        let slot = *self.slots.entry((place(&result), result.repeat)).or_insert(self.results.len());
        let Some(earlier) = self.results.get_mut(slot) else { return self.results.push(result) };
        self.repeated.insert(slot);
        // A skip does not replace a real result.
        if result.verdict != Verdict::Skip || earlier.verdict == Verdict::Skip {
            self.replaced.extend((!earlier.verdict.is_ok()).then_some((slot, earlier.verdict)));
            *earlier = result;
        }
    }

    /// Returns the number of the experiment that `result` belongs to, among those of the same name.
    fn number_of(&mut self, result: &CaseResult) -> usize {
        // Earlier releases stored no experiment id, so use the faults and the command line instead.
        let fallback_id =
            || format!("{:?}", (Vec::from_iter(result.faults.iter().map(|it| &it.spec)), &result.rerun));
        // A name such as `system` may now mean other packages.
        let image = result.container.as_ref().map(|it| &it.digest);
        let stack = result.record.as_ref().map(|_| format!("{:?}", (&result.packages, image)));

        let key = place(result);
        let runs = self
            .known
            .entry((key.clone(), result.experiment.clone().unwrap_or_else(fallback_id)))
            .or_default();
        if let Some((known, number)) =
            runs.iter_mut().find(|(known, _)| known.is_none() || stack.is_none() || *known == stack)
        {
            *known = known.take().or(stack);
            return *number;
        }
        let count = self.counts.entry(key).or_default();
        *count += 1;
        runs.push((stack, *count));
        *count
    }

    /// Returns the results, and adds to `notes` what was replaced or renumbered in the file at `path`.
    pub fn finish(self, path: &Path, notes: &mut Vec<String>) -> Vec<CaseResult> {
        if !self.repeated.is_empty() {
            let repeated = counted(self.repeated.len(), "result", "results");
            notes.push(format!("{} has {repeated} more than once, and the last counts", path.display()));
        }
        for (last, verdict) in self.replaced.iter().map(|(slot, verdict)| (&self.results[*slot], verdict)) {
            let (label, toolchain) = (last.label(), &last.toolchain);
            let note = format!("{label} on {toolchain} had the verdict {verdict} before it was run again");
            notes.extend(last.verdict.is_ok().then_some(note));
        }
        if self.counts.values().any(|count| *count > 1) {
            notes.push(format!(
                "{} has different experiments of one name; the later ones are numbered from #2",
                path.display()
            ));
        }
        self.results
    }
}

fn place(result: &CaseResult) -> ResultKey {
    (result.case.clone(), result.variant.clone(), result.toolchain.clone(), result.evidence)
}
