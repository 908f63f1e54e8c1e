//! The flags that stand for settings, and the order in which file, variables and flags are laid over one another.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use junctionmq::{Config, Setting};

/// The flags of a command that runs a broker.
#[derive(Args)]
pub struct Settings {
    #[command(flatten)]
    file: File,
    #[command(flatten)]
    flags: Flags,
}

impl Settings {
    pub fn load(&self) -> Result<Config> {
        let mut config = self.file.load()?;
        for (setting, value) in &self.flags.0 {
            config.set(setting.key, value)?;
        }
        config.validate()?;
        Ok(config)
    }

    /// The same flags again, for another process.
    pub fn to_arguments(&self) -> Vec<OsString> {
        let file = self.file.config.iter().flat_map(|path| ["--config".into(), path.into()]);
        file.chain(self.flags.0.iter().map(|(setting, value)| format!("--{}={value}", setting.flag()).into())).collect()
    }
}

/// The flags of a command that only needs to find the data folder.
#[derive(Args)]
pub struct Folder {
    /// The data folder [default: ./data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    file: File,
}

impl Folder {
    pub fn load(&self) -> Result<PathBuf> {
        data_folder(&self.config()?)
    }

    /// All that the file and the variables set, with this folder.
    pub fn config(&self) -> Result<Config> {
        let mut config = self.file.load()?;
        config.data = self.data.clone().or(config.data);
        Ok(config)
    }
}

/// The absolute path of the data folder, as messages show it.
pub fn data_folder(config: &Config) -> Result<PathBuf> {
    let folder = config.data.as_deref().unwrap_or(Path::new(""));
    std::path::absolute(folder).with_context(|| format!("cannot find the data folder {}", folder.display()))
}

/// Has the store create a missing data folder, as it does so durably and for this user alone.
pub fn create_data_folder(folder: &Path) -> Result<()> {
    if !folder.is_dir() {
        junctionmq_log::OsDisk::open(folder)?;
    }
    Ok(())
}

#[derive(Args)]
struct File {
    /// A TOML file of settings, listeners and users. JUNCTIONMQ_* variables override it, and flags override both
    #[arg(long, value_name = "FILE", env = "JUNCTIONMQ_CONFIG", hide_env = true)]
    config: Option<OsString>,
}

impl File {
    fn load(&self) -> Result<Config> {
        let mut config = Config::default();
        if let Some(path) = self.config.as_ref().filter(|path| !path.is_empty()) {
            config.read_file(path)?;
        }
        config.read_variables(std::env::vars_os())?;
        Ok(config)
    }
}

/// The settings that were given as flags.
struct Flags(Vec<(&'static Setting, String)>);

fn flagged() -> impl Iterator<Item = &'static Setting> {
    Setting::ALL.iter().filter(|setting| setting.has_flag())
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(flagged().map(|setting| {
            let flag = Arg::new(setting.key).long(setting.flag()).help(setting.help).overrides_with(setting.key);
            match setting.value_name {
                Some(name) => flag.value_name(name),
                None => flag.value_name("BOOL").num_args(0..=1).default_missing_value("true"),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |setting: &'static Setting| Some((setting, matches.get_one::<String>(setting.key)?.clone()));
        Ok(Self(flagged().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| self.0.extend(flags.0))
    }
}
