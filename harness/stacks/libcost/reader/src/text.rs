//! Prints a report as tables for a terminal.

use std::io::{self, Write};

use rankle_text::output::{printable, size, size_change, table};

use super::report::Row;
use super::{Arch, Family, Report, View};

/// Longer names lose their middle. The JSON has them whole.
const MAX_NAME_CHARS: usize = 400;

impl Report {
    /// Writes tables for a terminal.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let headings = ["arch", ">images", ">kernels", ">code", ">data", ">estimate", ""];
        table(out, headings, self.rows.iter().map(device_cells))?;
        writeln!(
            out,
            "\nThe estimate is the code and data that one process loads onto such a device with \
             eager\nloading. It is a lower bound, read from the file and not measured on a GPU."
        )?;
        let weight = |row: &&Row| (!row.families.is_empty(), row.cost.estimated_bytes, row.cost.kernels);
        if let Some(largest) = self.rows.iter().max_by_key(weight) {
            write_libraries(out, largest)?;
            write_groups(out, largest)?;
        }
        self.write_comparison(out)?;
        self.write_budget(out)
    }

    fn write_comparison(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.has_baseline {
            return Ok(());
        }
        writeln!(out, "\nChange from the baseline:")?;
        table(out, ["arch", ">kernels", ">code", ">estimate", ""], self.rows.iter().map(change_cells))?;
        if self.rows.iter().any(|row| row.baseline.is_some() && row.family_changes.is_none()) {
            return writeln!(
                out,
                "\nOnly totals are compared: the baseline was saved with another --by or --match."
            );
        }
        let changed = self.rows.iter().filter_map(|row| {
            let changes = row.family_changes.as_ref()?;
            let in_both = row.baseline.as_ref()?.estimated_bytes.and(row.cost.estimated_bytes).is_some();
            Some(((in_both, changes.first()?.size()), row, changes))
        });
        if let Some((_, row, changes)) = changed.max_by_key(|&(rank, ..)| rank) {
            let groups = plural(row.by);
            writeln!(
                out,
                "\n{}{} that changed most on {}:",
                groups[..1].to_uppercase(),
                &groups[1..],
                row.cost.arch
            )?;
            let cells = changes.iter().map(|change| {
                let mut name = shortened(&change.name);
                if let Some(old) = &change.renamed_from {
                    name += &format!(" (probably was {})", shortened(old));
                }
                [size_change(change.baseline_text_bytes, change.text_bytes), size(change.text_bytes), name]
            });
            table(out, [">change", ">code", &row.by.to_string()], cells)?;
        }
        if let Some(row) = self.rows.iter().find(|row| row.family_changes_partial) {
            writeln!(
                out,
                "\nThe saved baseline lists only some {}, and the others are not compared.",
                plural(row.by)
            )?;
        }
        Ok(())
    }

    fn write_budget(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(budget) = self.budget else {
            return Ok(());
        };
        let devices = |test: fn(&Row) -> bool| {
            list(self.rows.iter().filter(|row| test(row)).map(|row| &row.cost.arch), ", ")
        };
        let over = devices(|row| row.over_budget == Some(true));
        let unchecked = devices(|row| row.cost.estimated_bytes.is_some() && row.over_budget.is_none());
        if !over.is_empty() {
            writeln!(out, "\nOver the budget of {budget}: {over}")?;
        } else if unchecked.is_empty() {
            writeln!(out, "\nEvery estimate is within the budget of {budget}.")?;
        } else {
            writeln!(out, "\nEvery estimate that has a baseline is within the budget of {budget}.")?;
        }
        if !unchecked.is_empty() {
            writeln!(out, "Not checked, as the baseline has no estimate: {unchecked}")?;
        }
        Ok(())
    }
}

fn write_libraries(out: &mut dyn Write, row: &Row) -> io::Result<()> {
    if row.libraries.len() > 1 {
        writeln!(out, "\nLibraries on {}:", row.cost.arch)?;
        let cells = (row.libraries.iter())
            .map(|it| [size(it.text_bytes), size(it.data_bytes), it.kernels.to_string(), it.name.clone()]);
        table(out, [">code", ">data", ">kernels", "library"], cells)?;
    }
    if !row.missing_dependencies.is_empty() {
        let names = printable(&row.missing_dependencies.join(", "));
        writeln!(out, "\nDependencies that are not counted: {names}")?;
        writeln!(out, "To count them, add their wheels or folders to the command.")?;
    }
    Ok(())
}

fn write_groups(out: &mut dyn Write, row: &Row) -> io::Result<()> {
    let arch = &row.cost.arch;
    if let Some((pattern, matched)) = row.pattern.as_ref().zip(row.matched.as_ref()) {
        let (pattern, count) = (printable(pattern), matched.functions);
        let (code, all) = (size(matched.text_bytes), size(row.cost.text_bytes));
        writeln!(
            out,
            "\nFunctions that match '{pattern}' on {arch}: {count}, with {code} of the {all} of code."
        )?;
    }
    if row.families.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nLargest {} on {arch}:", plural(row.by))?;
    let cells = row.families.iter().map(|family| {
        let name = shortened(&family.name) + &via(family);
        [size(family.text_bytes), family.kernels.to_string(), family.functions.to_string(), name]
    });
    table(out, [">code", ">kernels", ">functions", &row.by.to_string()], cells)
}

/// The largest template that was charged to the family, by its last word.
fn via(family: &Family) -> String {
    let Some(template) = family.via.first() else {
        return String::new();
    };
    let word = template.trim_end_matches(['<', '.', '>']).rsplit([':', '<']).next().unwrap_or_default();
    match family.via.len() - 1 {
        0 => format!(" (via {word})"),
        more => format!(" (via {word} and {more} more)"),
    }
}

fn device_cells(row: &Row) -> [String; 7] {
    let cost = &row.cost;
    let mut notes = Vec::new();
    if row.loads.is_empty() {
        notes.push("no code".to_owned());
    } else if row.loads != [cost.arch.clone()] {
        notes.push(format!("loads {}", list(&row.loads, " and ")));
    }
    if cost.jit_modules > 0 {
        notes.push(format!("leaves out {} compiled at load time", cost.jit_modules));
    }
    [
        cost.arch.to_string(),
        cost.images.to_string(),
        cost.kernels.to_string(),
        size(cost.text_bytes),
        size(cost.data_bytes),
        cost.estimated_bytes.map_or("unknown".into(), size),
        notes.join("; "),
    ]
}

fn change_cells(row: &Row) -> [String; 5] {
    let (before, after) = (row.baseline.as_ref(), &row.cost);
    let kernels = before.and_then(|it| it.kernels).map(|old| i128::from(after.kernels) - i128::from(old));
    let estimates = before.and_then(|it| it.estimated_bytes).zip(after.estimated_bytes);
    let percent = |(old, new): (u64, u64)| format!("{:+.1}%", (new as f64 / old as f64 - 1.0) * 100.0);
    let unknown = || "unknown".to_owned();
    [
        after.arch.to_string(),
        kernels.map_or_else(unknown, |change| format!("{change:+}")),
        before.and_then(|it| it.text_bytes).map_or_else(unknown, |old| size_change(old, after.text_bytes)),
        estimates.map_or_else(unknown, |(old, new)| size_change(old, new)),
        estimates.filter(|&(old, _)| old > 0).map(percent).unwrap_or_default(),
    ]
}

fn list<'a>(architectures: impl IntoIterator<Item = &'a Arch>, separator: &str) -> String {
    Vec::from_iter(architectures.into_iter().map(Arch::to_string)).join(separator)
}

fn plural(view: View) -> String {
    if view == View::Family { "families".into() } else { format!("{view}s") }
}

fn shortened(name: &str) -> String {
    let count = name.chars().count();
    if count <= MAX_NAME_CHARS {
        return name.to_owned();
    }
    let start: String = name.chars().take(MAX_NAME_CHARS * 3 / 4).collect();
    let end: String = name.chars().skip(count - MAX_NAME_CHARS / 4).collect();
    format!("{start} ... {end}")
}
