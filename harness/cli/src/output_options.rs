//! The options that say which results are right.

use rankle::{Case, Control};

#[derive(clap::Args)]
pub struct OutputOptions {
    /// A line of some rank's output must match this, or the outcome is corruption
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    expect_output: Vec<String>,
    /// No line of any rank's output may match this
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    reject_output: Vec<String>,
    /// Run the control too; each rank must print the same in both
    #[arg(long)]
    same_output: bool,
    /// A shell command that runs after the job and must exit with 0; $RANKLE_RECORD is the record's folder
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
}

impl OutputOptions {
    /// Adds these checks to those of `case`.
    pub fn apply(&self, mut case: Case) -> anyhow::Result<Case> {
        case.expect_output.extend(self.expect_output.iter().cloned());
        case.reject_output.extend(self.reject_output.iter().cloned());
        if let Some(command) = &self.check {
            case = case.check(command);
        }
        if self.same_output {
            case = case.same_output();
            if matches!(case.control, Control::None(_)) {
                case.control = Control::WithoutFaults;
            }
        }
        case.validate()?;
        Ok(case)
    }
}
