//! Showing the calibration of one kind of device.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use rankle::{Bytes, DeviceKind};
use rankle_text::output::{json_line, printable, table};
use serde_json::{Value, json};

use super::real::RealSide;
use super::{Reading, Row, Topic};

pub struct Calibration {
    pub kind: DeviceKind,
    pub real: RealSide,
    pub rows: Vec<Row>,
    /// The folder of the cases' records, if any ran.
    pub records: Option<PathBuf>,
}

impl Calibration {
    pub fn needs_attention(&self) -> bool {
        matches!(self.real, RealSide::Unusable(_))
            || self.rows.iter().any(Row::needs_attention)
            || self.rows.iter().all(|row| row.on_virtual.value.is_null())
    }

    fn count(&self, wanted: impl Fn(Option<bool>) -> bool) -> usize {
        self.rows.iter().filter(|row| wanted(row.differs())).count()
    }

    fn why_not_compared(&self) -> Option<String> {
        match &self.real {
            RealSide::Absent => Some(format!("this machine has no {} device", self.kind)),
            RealSide::Unusable(reason) => Some(reason.clone()),
            RealSide::Ready(_) if self.count(|differs| differs.is_some()) > 0 => None,
            RealSide::Ready(_) => Some("nothing that was chosen gave an answer on both sides".into()),
        }
    }

    /// Writes one JSON object for each row, and then a summary.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        for row in &self.rows {
            let mut line = serde_json::to_value(row)?;
            (line["device"], line["differs"]) = (json!(self.kind), json!(row.differs()));
            json_line(out, &line)?;
        }
        let real = self
            .real
            .device()
            .map(|it| json!({"name": it.name, "count": it.count, "evidence": it.evidence()}));
        let summary = json!({
            "topic": "summary",
            "device": self.kind,
            "real_device": real,
            "compared": self.count(|differs| differs.is_some()),
            "differences": self.count(|differs| differs == Some(true)),
            "reason": self.why_not_compared(),
            "records": self.records.as_ref().map(|folder| folder.to_string_lossy()),
        });
        json_line(out, &summary)
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let kind = self.kind;
        let theirs = match self.real.device() {
            None => {
                writeln!(out, "{kind}: the virtual device alone\n")?;
                None
            }
            Some(real) if real.stand_in.is_some() => {
                writeln!(out, "{kind}: the virtual device against a stand-in. Nothing ran on hardware:")?;
                writeln!(out, "the driver on this machine's library path is rankle's virtual one too\n")?;
                Some("stand-in")
            }
            Some(real) => {
                let (name, count) = (printable(&real.name), real.count);
                writeln!(
                    out,
                    "{kind}: the virtual device against {name}, of which this machine has {count}\n"
                )?;
                Some("real")
            }
        };
        self.write_table(out, theirs)?;
        self.write_details(out, theirs.unwrap_or_default())?;
        self.write_tally(out)?;
        match self.why_not_compared() {
            Some(reason) => writeln!(out, "nothing was compared: {}", printable(&reason))?,
            None => {
                let (differences, all) = (self.count(|it| it == Some(true)), self.count(|it| it.is_some()));
                writeln!(out, "the two sides differ in {differences} of {all} comparisons")?;
            }
        }
        let mut records = self.records.iter().map(|folder| printable(&folder.to_string_lossy()));
        records.try_for_each(|folder| writeln!(out, "the cases' records are in {folder}"))
    }

    /// Writes the rows that differ or, with no real device, all but the passing checks. Address reuse is always
    /// shown.
    fn write_table(&self, out: &mut dyn Write, theirs: Option<&str>) -> io::Result<()> {
        let is_shown = |row: &&Row| match theirs {
            _ if row.needs_attention() || row.topic == Topic::Addresses => true,
            Some(_) => row.differs() == Some(true),
            None => row.topic != Topic::Check && !row.on_virtual.value.is_null(),
        };
        let cells = |row: &Row| {
            let theirs = row.on_real.as_ref().map(|it| shown(row.topic, it)).unwrap_or_default();
            let mark = if row.differs() == Some(true) { "differs" } else { "" };
            [row.topic.to_string(), title(row), shown(row.topic, &row.on_virtual), theirs, mark.into()]
        };
        let rows = Vec::from_iter(self.rows.iter().filter(is_shown).map(cells));
        if rows.is_empty() {
            return Ok(());
        }
        table(out, ["topic", "name", "virtual", theirs.unwrap_or_default(), ""], rows)?;
        writeln!(out)
    }

    /// Writes what went wrong, and why anything did not run.
    fn write_details(&self, out: &mut dyn Write, theirs: &str) -> io::Result<()> {
        let (mut lines, mut not_run) = (Vec::new(), BTreeMap::<&str, usize>::new());
        for row in &self.rows {
            let sides = [("virtual", Some(&row.on_virtual)), (theirs, row.on_real.as_ref())];
            let explained =
                sides.into_iter().filter_map(|(side, it)| Some((side, &it?.value, it?.detail.as_ref()?)));
            for (side, value, detail) in explained {
                if value.is_null() {
                    *not_run.entry(detail).or_default() += 1;
                    break;
                } else if row.needs_attention() {
                    lines.push(format!("{} [{side}]: {detail}", title(row)));
                }
            }
        }
        lines.extend(
            not_run.iter().map(|(reason, count)| format!("{count} of the cases did not run: {reason}")),
        );
        lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
        if lines.is_empty() { Ok(()) } else { writeln!(out) }
    }

    fn write_tally(&self, out: &mut dyn Write) -> io::Result<()> {
        let checks = Vec::from_iter(self.rows.iter().filter(|row| row.topic == Topic::Check));
        let passed = |reading: &&Reading| reading.value == Reading::PASS;
        let ours = checks.iter().map(|row| &row.on_virtual).filter(passed).count();
        let theirs = checks.iter().filter_map(|row| row.on_real.as_ref()).filter(passed).count();
        let theirs =
            self.real.device().map(|_| format!(", and {theirs} on the other side")).unwrap_or_default();
        match checks.len() {
            0 => Ok(()),
            all => writeln!(out, "{ours} of {all} conformance checks pass on the virtual device{theirs}"),
        }
    }
}

fn title(row: &Row) -> String {
    row.toolchain.as_ref().map_or(row.name.clone(), |toolchain| format!("{} on {toolchain}", row.name))
}

fn shown(topic: Topic, reading: &Reading) -> String {
    match (&reading.value, reading.value.as_u64()) {
        (_, Some(bytes)) if [Topic::Size, Topic::Leak].contains(&topic) => Bytes(bytes).rounded(),
        (Value::Bool(truth), _) => if *truth { "yes" } else { "no" }.into(),
        (Value::String(word), _) => word.clone(),
        (Value::Null, _) => "not run".into(),
        (other, _) => other.to_string(),
    }
}
