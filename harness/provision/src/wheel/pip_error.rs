//! Finds the cause of a failure in what pip printed.

use std::process::Output;

use crate::http::ENCODING_ADVICE;

/// Why pip failed, in one sentence.
pub(super) fn cause(output: &Output) -> String {
    // Older releases report a mistake in their settings on standard output.
    let pip_error =
        String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    if let Some(start) = pip_error.find("Configuration file") {
        // The lines after the second quote the file, which may hold a password.
        return Vec::from_iter(pip_error[start..].lines().take(2)).join(" ");
    }
    // pip ends with "No matching distribution" even when it never reached the index.
    let broken = pip_error.lines().rev().find_map(|line| Some(line.split_once("connection broken by")?.1));
    let error = pip_error.lines().rev().find_map(|line| line.strip_prefix("ERROR: "));
    let last = pip_error.lines().rev().find(|line| !line.trim().is_empty());
    match (broken, error.or(last)) {
        (Some(cause), _) => format!("connection broken: {}", innermost_message(cause)),
        (None, Some("Exception:")) => {
            // The rest of a traceback's last line may quote a piece of a password.
            let kind = last.and_then(|line| line.split(':').next()).unwrap_or_default();
            let is_of_address =
                ["ValueError", "InvalidURL", "ParseError"].iter().any(|it| kind.ends_with(it));
            let advice = if is_of_address { format!("; {ENCODING_ADVICE}") } else { String::new() };
            format!("it stopped with {kind}{advice}")
        }
        (None, Some(error)) if error.contains("DO NOT MATCH THE HASHES") => {
            "its SHA-256 is not the expected one".into()
        }
        (None, Some(error)) => error.to_owned(),
        (None, None) => output.status.to_string(),
    }
}

/// Finds in the output of `pip -vv` which index failed, and why. A 404 is ignored, since an index may lack a project.
pub(super) fn refusal(output: &Output) -> Option<String> {
    let printed = String::from_utf8_lossy(&output.stdout);
    let mut skipped = printed.lines().map(str::trim).filter(|line| line.starts_with("Could not fetch URL"));
    let line = skipped.find(|line| !line.contains("404 Client Error"))?.trim_end_matches(" - skipping");
    Some(line.split_once(" for url: ").map_or(line, |(reason, _address)| reason).to_owned())
}

/// Extracts the innermost message from nested Python exceptions, such as `'A('<object>: words')': /path`.
fn innermost_message(exception: &str) -> &str {
    let exception = exception.rsplit_once("': ").map_or(exception, |(exception, _path)| exception);
    let start =
        ["('", "(\"", ">: ", ", '"].iter().filter_map(|mark| Some(exception.rfind(mark)? + mark.len())).max();
    exception[start.unwrap_or(0)..].trim_end_matches([')', '\'', '"']).trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_traceback_is_named_by_its_kind_alone() {
        let stderr =
            b"ERROR: Exception:\nTraceback:\nValueError: Port could not be cast as 'half-a-password'\n";
        let cause =
            cause(&Output { status: Default::default(), stdout: Vec::new(), stderr: stderr.to_vec() });
        assert_eq!(cause, format!("it stopped with ValueError; {ENCODING_ADVICE}"));
    }
}
