//! Every case, the user's case files too, on each of its toolchains, as one test each.

use std::process::ExitCode;

fn main() -> ExitCode {
    let cases = rankle::Config::load().map_err(Into::into).and_then(|it| rankle_suites::all_cases(&it));
    cases.map(rankle::nextest::main).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
