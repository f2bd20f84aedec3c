//! Gathers the rank programs of the stacks' folders, and sets linker options.

#[path = "../../stacks/scan.rs"]
mod scan;

fn main() -> std::io::Result<()> {
    let folders = scan::folders("../../stacks")?;
    let (modules, runs) =
        (scan::declare_modules(&folders, "rank"), scan::list_items(&folders, "rank", "run"));
    scan::write("stacks.rs", &format!("{modules}const STACKS: &[fn(&Job) -> Option<Step>] = &{runs};\n"))?;

    // Open MPI's OpenSHMEM takes all writable memory below `_end` for static data. Unless the executable
    // exports its own, that includes heaps and stacks, whose number differs between PEs, and init crashes.
    let list = std::path::Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()).join("exports");
    std::fs::write(&list, "{ _end; };")?;
    for argument in ["--undefined=_end".into(), format!("--dynamic-list={}", list.display())] {
        println!("cargo::rustc-link-arg-bins=-Xlinker\ncargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}
