//! Linker options.

#[path = "../link.rs"]
mod link;

fn main() -> std::io::Result<()> {
    link::versioned_by_name("libcudart.so.11.0");
    let unchanged = include_str!("src/unchanged.rs").split_whitespace().filter(|word| word.contains("cuda"));
    let jumps = include_str!("src/changed.rs").split("jump_to!(").skip(1);
    let changed = jumps.filter_map(|rest| rest.split(')').next());
    link::import("libcudart.so.12", "libcudart.so.12", unchanged.chain(changed))
}
