//! Whether the run fits its devices, and which module to look at.

use std::io::{self, Write};

use rankle_text::output::{printable, size, table};

use super::Report;
use super::text::{LONGEST_LIST, has_several_folders, module, place, write_rest};
use crate::diagnosis::Cause;
use crate::plog::{Fit, Summary, module_id};

impl Report<'_> {
    pub(super) fn write_capacity(&self, out: &mut dyn Write) -> io::Result<()> {
        let fits = self.fits();
        let Some(fullest) = fits.first() else { return Ok(()) };
        writeln!(out, "Each device's peak against its {}, the fullest first:", size(fullest.capacity))?;
        let several_folders = has_several_folders(self.run);
        let cells = fits.iter().take(LONGEST_LIST).map(|it| {
            let share = format!("{:.1}%", 100.0 * it.peak as f64 / it.capacity as f64);
            let note = it.fits.map_or("unknown", |fits| if fits { "fits" } else { "too large" });
            let folder = several_folders.then_some(it.folder);
            let (device, largest) = (place(Some(it.dev)), module(it.module, it.module_id));
            let folder = folder.unwrap_or_default().into();
            [device, size(it.peak), share, note.into(), largest, size(it.module_peak), folder]
        });
        table(out, ["where", ">peak", ">share", "", "largest module", ">its peak", ""], cells)?;
        write_rest(out, fits.len(), LONGEST_LIST)?;

        let has_run_out = has_run_out(self.run);
        if fullest.fits == Some(false) {
            let excess = size(fullest.peak - fullest.capacity);
            writeln!(out, "It does not fit: the peaks on dev{} add up to {excess} too much.", fullest.dev)?;
        } else if fullest.fits.is_none() {
            writeln!(out, "What was read fits, but some statistics could not be counted; see below.")?;
        } else if has_run_out {
            writeln!(
                out,
                "The peaks fit, but memory ran out. They lack the request that failed, and processes that\n\
                 have no statistics here."
            )?;
        } else {
            writeln!(out, "It fits, with {} to spare.", size(fullest.capacity - fullest.peak))?;
        }
        if fullest.fits == Some(false) || has_run_out {
            writeln!(out, "{}", printable(&advice(fullest)))?;
        }
        writeln!(out)
    }
}

fn has_run_out(run: &Summary) -> bool {
    let of_errors = run.processes().filter_map(|it| Some(&it.chain.as_ref()?.diagnosis));
    let of_messages = run.messages.iter().map(|(_, message)| &message.diagnosis);
    of_errors.chain(of_messages).any(|diagnosis| diagnosis.causes.contains(&Cause::OutOfMemory))
}

fn advice(fit: &Fit) -> String {
    let remedy = match fit.module_id {
        module_id::APP => "That is the application's own memory: compare it with what the model should need.",
        module_id::HCCL => {
            "That is CANN's memory. It grows with HCCL_BUFFSIZE and the number of communicators."
        }
        _ => "That is CANN's memory, and so a case for the vendor's support.",
    };
    let (name, peak) = (module(fit.module, fit.module_id), size(fit.module_peak));
    format!("Look at {name} on dev{}, with {peak}. {remedy}", fit.dev)
}
