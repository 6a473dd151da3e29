//! Which CLIs the tests drive.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fmt};

#[derive(Clone, Debug)]
pub struct Cli {
    pub path: PathBuf,
    pub is_tofu: bool,
    pub version: (u32, u32),
}

static ALL: LazyLock<Vec<Cli>> = LazyLock::new(|| {
    let paths: Vec<PathBuf> = match env::var_os("FERROX_CLIS") {
        Some(paths) => env::split_paths(&paths).collect(),
        None => vec![on_path("tofu").or_else(|| on_path("terraform")).expect("no tofu or terraform; run `make test`")],
    };
    paths.into_iter().map(Cli::at).collect()
});

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

impl Cli {
    pub fn all() -> &'static [Self] {
        &ALL
    }

    fn at(path: PathBuf) -> Self {
        let output = Command::new(&path).arg("version").env("CHECKPOINT_DISABLE", "1").output();
        let text = String::from_utf8(output.unwrap_or_else(|error| panic!("{path:?}: {error}")).stdout).unwrap();
        let (product, version) = text.split_once(" v").unwrap();
        let mut numbers = version.split('.').map(|number| number.parse().unwrap());
        Self { is_tofu: product == "OpenTofu", version: (numbers.next().unwrap(), numbers.next().unwrap()), path }
    }
}

impl fmt::Display for Cli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}.{}", if self.is_tofu { "OpenTofu" } else { "Terraform" }, self.version.0, self.version.1)
    }
}
