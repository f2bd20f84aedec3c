//! Runs in a container image. Its arguments are a site's toolchain and the packages to look for, and it prints
//! what it finds, all as JSON.

fn main() -> serde_json::Result<()> {
    let [site, packages] = [1, 2].map(|place| std::env::args().nth(place).unwrap_or_default());
    let packages: Vec<_> = serde_json::from_str(&packages)?;
    let found = rankle_toolchain::survey(&serde_json::from_str(&site)?, &packages);
    println!("{}", serde_json::to_string(&found)?);
    Ok(())
}
