//! Getting a toolchain ready to run on.

use rankle::{Config, Payload, Toolchain};

/// Builds the rank programs for `toolchain`, so that nothing more is needed offline.
pub fn payload(toolchain: &Toolchain, config: &Config) -> anyhow::Result<()> {
    let payload = Payload::new(config);
    if !payload.is_built_for(toolchain) {
        if toolchain.mpi.is_some() && std::env::var_os("LIBCLANG_PATH").is_none() {
            rankle_provision::install_build_tools(config)?;
        }
        payload.build_for(toolchain)?;
    }
    Ok(())
}

/// From now on the first Ctrl-C ends the jobs and lets us report. A second one ends us at once, and
/// the jobs with us.
pub fn for_interrupts() -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let handler = move || {
            if rankle::is_interrupted() {
                signal_hook::low_level::exit(128 + signal);
            }
            rankle::interrupt();
        };
        // SAFETY: the handler touches one atomic, and may call `_exit`.
        unsafe { signal_hook::low_level::register(signal, handler) }?;
    }
    Ok(())
}
