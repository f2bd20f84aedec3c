//! Apptainer reads no Containerfile, so ours are rewritten for it.

use std::collections::BTreeMap;
use std::path::Path;

/// Converts a Containerfile to an Apptainer definition file. Ours use only `ARG`, `FROM`, `RUN` and `ENV`.
pub(super) fn from_containerfile(text: &str, given: &BTreeMap<String, String>) -> String {
    let mut arguments = BTreeMap::<&str, String>::new();
    let (mut base, mut post, mut environment) = (String::new(), String::new(), String::new());
    let joined = text.replace("\\\n", " ");
    for (instruction, rest) in joined.lines().filter_map(|line| line.split_once(' ')) {
        let expand = |text: &str| {
            arguments
                .iter()
                .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
        };
        match instruction {
            "ARG" => {
                let (name, default) = rest.split_once('=').unwrap_or((rest, ""));
                let value = given.get(name).cloned().unwrap_or_else(|| expand(default));
                arguments.insert(name, value);
            }
            "FROM" => base = expand(rest),
            // The shell's -e passes over a failure within a chain of &&.
            "RUN" => post += &format!("    {{ {rest}; }} || exit\n"),
            "ENV" => environment += &format!("    export {rest}\n"),
            _ => assert_eq!(instruction, "#", "the tests rewrite every Containerfile"),
        }
    }
    let is_local = base.ends_with(".sif") || Path::new(&base).is_absolute();
    let bootstrap = if is_local { "localimage" } else { "docker" };
    format!("Bootstrap: {bootstrap}\nFrom: {base}\n\n%post\n{post}\n%environment\n{environment}")
}

#[cfg(test)]
mod tests {
    use rankle_toolchain::Config;
    use rankle_toolchain::container::Image;
    use rstest::rstest;

    #[rstest]
    #[case("cpu-mpich", "From: registry.test/library/debian:trixie\n")]
    #[case("trixie-mpich", "/archives/*.deb; } || exit\n    { ls /usr/lib/")]
    #[case("rocm-7.2.4", "From: registry.test/rocm/dev-ubuntu-24.04:7.2.4\n")]
    #[case("rocm-7.2.4", "%environment\n    export ROCM_PATH=/opt/rocm\n")]
    #[case("cann-8.3.rc1", "From: registry.test/ascendai/cann:8.3.rc1-910b-ubuntu22.04-py3.11\n")]
    #[case("cuda-13.0.1", "From: registry.test/nvidia/cuda:13.0.1-devel-ubuntu24.04\n")]
    fn every_recipe_becomes_a_definition(#[case] toolchain: &str, #[case] part: &str) {
        let mut config = Config::default();
        config.containers.build_args.insert("REGISTRY".into(), "registry.test".into());
        let recipe = Image::of(toolchain, &config).unwrap().recipe.unwrap();
        let definition = super::from_containerfile(recipe.containerfile, &recipe.arguments);
        assert!(definition.starts_with("Bootstrap: docker\n") && definition.contains(part), "{definition}");
    }

    /// Without a terminal to ask on, podman refuses a name that does not start with a registry's host.
    #[rstest]
    fn every_base_has_a_full_name(
        #[values("cpu-mpich", "trixie-mpich", "rocm-7.2.4", "cann-9.0.0", "cuda-13.0.1")] toolchain: &str,
    ) {
        let recipe = Image::of(toolchain, &Config::default()).unwrap().recipe.unwrap();
        let definition = super::from_containerfile(recipe.containerfile, &recipe.arguments);
        let base = definition.lines().find_map(|line| line.strip_prefix("From: ")).unwrap();
        assert!(base.split_once('/').is_some_and(|(host, _)| host.contains('.')), "{base}");
        assert_eq!(recipe.debian_suite(), base.ends_with("/debian:trixie").then_some("trixie"));
    }
}
