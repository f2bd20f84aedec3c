//! The files by which Ascend libraries find CANN and its driver.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::AtPath;
use crate::{Ledger, Result};

/// The first driver (25.5) with the virtual memory calls, which are the ones that are modelled.
const DRIVER_VERSION: &str = "Innerversion=V100R001C23SPC005B219\n";

/// The virtual NPU, laid out as an installation inside a ledger's folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CannInstallation {
    home: PathBuf,
}

impl CannInstallation {
    /// The environment variable that must hold [`CannInstallation::home`].
    pub const HOME_VARIABLE: &str = "ASCEND_HOME_PATH";

    /// The environment variable that names the root of the logs. Without it none are written.
    pub const LOG_VARIABLE: &str = "ASCEND_PROCESS_LOG_PATH";

    /// Creates the installation, once for each ledger. `libraries` is the installed folder `ascend` of
    /// [`LIBRARIES`](crate::LIBRARIES), which must also be on the ranks' library path.
    pub fn create(ledger: &Ledger, libraries: &Path) -> Result<Self> {
        let installation = Self::of(ledger);
        let home = installation.home();
        let libraries = libraries.canonicalize().at(libraries)?;
        let (driver, link) = (home.join("driver"), home.join("lib64"));
        fs::create_dir_all(&driver).at(&driver)?;
        std::os::unix::fs::symlink(libraries, &link).at(&link)?;
        let setting = [b"Driver_Install_Path_Param=", home.as_os_str().as_bytes(), b"\n"].concat();
        for (path, contents) in [
            (driver.join("version.info"), DRIVER_VERSION.as_bytes()),
            (installation.install_info(), &setting),
        ] {
            fs::write(&path, contents).at(&path)?;
        }
        Ok(installation)
    }

    /// Locates the installation of `ledger`, without creating it.
    pub fn of(ledger: &Ledger) -> Self {
        Self { home: ledger.folder.0.join("cann") }
    }

    /// The root of the installation.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The library that ranks must preload, so that they find [`CannInstallation::install_info`].
    pub fn preload(&self) -> PathBuf {
        self.home.join("lib64/libascendcl.so")
    }

    /// What stands in for `/etc/ascend_install.info`, which says where the driver is.
    pub fn install_info(&self) -> PathBuf {
        self.home.join("ascend_install.info")
    }
}
