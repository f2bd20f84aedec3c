//! Every case on each of its toolchains, as one test each.

fn main() -> std::process::ExitCode {
    rankle::nextest::main(rankle_suites::catalogue())
}
