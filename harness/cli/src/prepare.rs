//! Getting toolchains ready to run on.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread;
use std::time::Instant;

use rankle::workload::Workload;
use rankle::{Case, Config, Payload, PayloadPart, Runner, Skip, Toolchain};
use rankle_text::output::printable;
use rankle_text::tell;
use rankle_toolchain::container::Image;
use rankle_toolchain::packaged::VirtualBuild;
use rankle_toolchain::{Located, Origin, Prefix, locate};

/// Installs packages: `rankle_provision::install`, or its `repair`.
type Install = fn(&str, &Config) -> rankle_provision::Result<Toolchain>;

/// A toolchain's name, and the settings that choose its build.
pub type Wanted<'a> = (&'a str, Cow<'a, Config>);

/// How many toolchains are installed at once, so that some download while others unpack.
const AT_ONCE: usize = 4;

/// Installs the `wanted` toolchains and builds these `parts` of the payload for them. Leaves out, with a warning,
/// those that this machine cannot get.
pub fn toolchains(
    wanted: &[Wanted],
    config: &Config,
    install: Install,
    parts: &[PayloadPart],
) -> anyhow::Result<Vec<Toolchain>> {
    let provide = |(name, config): &Wanted| match (Image::of(name, config), locate(name, config)?) {
        (Some(_), Located::Ready(toolchain)) => anyhow::Ok(Some(toolchain)),
        (Some(image), _) => survey(&image, config).map(Some),
        (None, Located::Ready(toolchain)) if config.sites.contains_key(*name) => Ok(Some(toolchain)),
        (None, _) => if_obtainable(name, install(name, config)),
    };
    let has_image = wanted.iter().any(|(name, config)| Image::of(name, config).is_some());
    // An engine's output has the terminal to itself.
    let found = side_by_side(wanted, if has_image { 1 } else { AT_ONCE }, provide)?;
    let toolchains = Vec::from_iter(found.into_iter().flatten());
    let payload = Payload::new(config);
    let unbuilt: Vec<_> = toolchains.iter().filter(|toolchain| !payload.has(parts, toolchain)).collect();
    // Install the build tools first, since a payload that was built without them has to be built again.
    let has_libclang = std::env::var_os("LIBCLANG_PATH").is_some();
    let builds_mpi = |it: &Toolchain| it.mpi.is_some() && parts.contains(&PayloadPart::MpiProgram);
    if unbuilt.iter().any(|it| it.container.is_some() || builds_mpi(it) && !has_libclang) {
        rankle_provision::install_build_tools(config)?;
    }
    for toolchain in unbuilt {
        if let Some(pin) = payload.needs_pin(toolchain).filter(|_| builds_mpi(toolchain)) {
            rankle_provision::install(pin, config)?;
        }
        payload.build(parts, toolchain)?;
    }
    Ok(toolchains)
}

/// Maps `items` on several threads, and starts no more of them after an error.
fn side_by_side<T: Sync, U: Send + Sync>(
    items: &[T],
    threads: usize,
    map: impl Fn(&T) -> anyhow::Result<U> + Sync,
) -> anyhow::Result<Vec<U>> {
    let (results, next) = (Vec::from_iter(items.iter().map(|_| OnceLock::new())), AtomicUsize::new(0));
    let work = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for place in places.take_while(|place| *place < items.len()) {
            if results[place].get_or_init(|| map(&items[place])).is_err() {
                next.store(items.len(), Relaxed);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            scope.spawn(work);
        }
        work();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Turns the error about a toolchain that this machine cannot get into a warning. Its cases are then skipped.
fn if_obtainable(
    name: &str,
    installed: rankle_provision::Result<Toolchain>,
) -> anyhow::Result<Option<Toolchain>> {
    if let Err(error @ rankle_provision::Error::Unobtainable { .. }) = &installed {
        tell!("warning: cannot install {name}: {}", printable(&error.to_string()));
        return Ok(None);
    }
    Ok(Some(installed?))
}

/// Fails, before any download, if `case` is untrusted and either cannot be confined or would fetch an image.
pub fn check_untrusted(case: &Case, runner: &Runner) -> anyhow::Result<()> {
    runner.check_confinement(case)?;
    let named_by_it =
        case.toolchains.iter().filter(|_| case.is_confined() && runner.config().toolchains.is_empty());
    named_by_it.into_iter().try_for_each(|name| crate::recorded::check_image(name, runner.config()))
}

/// Gets each toolchain ready for the case that it is paired with. The payload's parts for all of them are built
/// together, so that cargo can use every core.
pub fn for_jobs(jobs: &[(&Case, &str)], runner: &Runner) -> anyhow::Result<()> {
    let mut parts = Vec::new();
    for part in jobs.iter().flat_map(|(case, _)| PayloadPart::of_job(case, runner.evidence_for(case))) {
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    let mut wanted = Vec::from_iter(jobs.iter().map(|(case, name)| (*name, runner.config_for(case, name))));
    wanted.sort_by_cached_key(|(name, config)| (*name, VirtualBuild::chosen(name, config).is_some()));
    wanted.dedup_by_key(|(name, config)| (*name, VirtualBuild::chosen(name, config).is_some()));
    toolchains(&wanted, runner.config(), rankle_provision::install, &parts)?;
    jobs.iter().try_for_each(|(case, name)| headers(case, name, &runner.config_for(case, name)))
}

/// Gets the toolchain called `name` ready for `case`.
pub fn for_case(case: &Case, name: &str, runner: &Runner) -> anyhow::Result<()> {
    if runner.why_unsuitable_build(case, name)?.is_some() {
        return Ok(());
    }
    let config = &*runner.config_for(case, name);
    let install = |name: &str| if_obtainable(name, rankle_provision::install(name, config));
    // The runner builds the payload for a user's program, once it has found no mistake in the case.
    match Origin::of(name, config) {
        origin if origin == Origin::Image || !case.workload.is_program() => {
            return for_jobs(&[(case, name)], runner);
        }
        origin if origin.is_packaged() => drop(install(name)?),
        _ => {
            let base = Prefix::of(name).and_then(|prefix| prefix.base);
            base.map(install).transpose()?;
        }
    }
    headers(case, name, config)
}

/// Whether installing its toolchain is all that a case needs, and is to be tried. Offline it is tried only for a
/// toolchain that the user named, where failing is an error.
pub fn is_cured_by_installing(skip: &Skip, config: &Config) -> bool {
    skip.needs_install && (!config.offline || !config.toolchains.is_empty())
}

/// Installs CUDA's headers, if the program of `case` includes them and the toolchain called `name` finds none.
fn headers(case: &Case, name: &str, config: &Config) -> anyhow::Result<()> {
    // Locating a site's toolchain runs its scripts, so do that last, and only for cases that may need the headers.
    if case.device.is_some()
        && matches!(&case.workload, Workload::Program(program) if program.is_source())
        && let Located::Ready(toolchain) = locate(name, config)?
        && case.lacks_cuda_headers(&toolchain, config)
    {
        rankle_provision::install_cuda_headers(config)?;
    }
    Ok(())
}

fn survey(image: &Image, config: &Config) -> anyhow::Result<Toolchain> {
    let engine = rankle_provision::install_image(image, config)?;
    let payload = Payload::new(config).for_images();
    if !payload.has(&[PayloadPart::Common, PayloadPart::Survey], &Toolchain::new("none", Origin::Image)) {
        rankle_provision::install_build_tools(config)?;
    }
    Ok(image.survey(engine, &payload.survey_program()?)?)
}

/// Installs the signal handlers: the first Ctrl-C ends the jobs and lets rankle report, and a later one exits at
/// once.
pub fn handle_interrupts() -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    /// Signals this close together count as one: `timeout` and job schedulers signal both the process and its group.
    const ECHO_MILLISECONDS: u64 = 500;
    static FIRST: AtomicU64 = AtomicU64::new(u64::MAX);
    let start = Instant::now();
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let handler = move || {
            let now = start.elapsed().as_millis() as u64;
            if now.saturating_sub(FIRST.fetch_min(now, Relaxed)) > ECHO_MILLISECONDS {
                signal_hook::low_level::exit(128 + signal);
            }
            rankle::interrupt();
        };
        // SAFETY: the handler reads the clock, touches two atomics, and may call `_exit`.
        unsafe { signal_hook::low_level::register(signal, handler) }?;
    }
    Ok(())
}
