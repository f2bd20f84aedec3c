//! Runs in a container image. Its argument is a site's toolchain, and it prints what it finds, both as JSON.

fn main() -> serde_json::Result<()> {
    let site = serde_json::from_str(&std::env::args().nth(1).unwrap_or_default())?;
    println!("{}", serde_json::to_string(&rankle_toolchain::survey(&site))?);
    Ok(())
}
