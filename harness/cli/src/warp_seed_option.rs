//! The option `--warp-seed` of `exec`, `run` and `replay`.

use rankle::Case;

#[derive(clap::Args)]
pub struct WarpSeedOption {
    /// The seed of the order in which a virtual GPU runs warps; each repeat takes the next [default: the case's, or 0]
    #[arg(long, value_name = "N")]
    warp_seed: Option<u32>,
}

impl WarpSeedOption {
    pub fn apply(&self, mut case: Case) -> Case {
        if let Some((seed, device)) = self.warp_seed.zip(case.device.as_mut()) {
            device.model.warp_seed = seed.into();
        }
        case
    }

    /// The option that gives the seed of `case`, unless that goes without saying.
    pub fn word(case: &Case) -> Option<String> {
        let seed = case.device.as_ref()?.model.warp_seed;
        (seed != 0).then(|| format!("--warp-seed={seed}"))
    }
}
