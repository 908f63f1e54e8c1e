//! What the commands that use the HTTP API share: their flags, the client, and how they show results.

mod client;
mod endpoint;
mod failure;
mod show;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

pub use client::Api;
pub use failure::{Failure, exit_code};
pub use show::{Progress, Table, cell, facts, harmless, time};

/// How a command reaches the broker, and in which form it answers.
#[derive(Args)]
#[command(next_help_heading = "Broker and output")]
pub struct ApiFlags {
    /// The broker's HTTP port, as http[s]://USER:PASSWORD@HOST:PORT
    // It is parsed later, because clap would echo a bad value with its password.
    #[arg(long, global = true, env = "JUNCTIONMQ_URL", hide_env_values = true)]
    #[arg(default_value = "http://127.0.0.1:15672")]
    url: String,
    /// For https, a PEM file with the certificates to trust in place of the system's
    #[arg(long, global = true, value_name = "FILE", env = "JUNCTIONMQ_CA_FILE")]
    ca_file: Option<PathBuf>,
    /// Give up when the broker sends nothing for this long
    #[arg(long, global = true, value_name = "TIME", default_value = "5m")]
    timeout: humantime::Duration,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl ApiFlags {
    /// Checks the flags. The broker is first contacted by a request.
    pub fn client(&self) -> Result<Api> {
        Api::new(self.url.parse()?, self.ca_file.as_deref(), self.timeout.into())
    }

    /// Confirms a change, whose names `text` may hold as they are.
    pub fn done(&self, text: impl AsRef<str>) -> Result<()> {
        self.show(&serde_json::json!({ "done": text.as_ref() }), harmless(text.as_ref()))
    }

    /// Prints `result` under `--json`, and otherwise `text`, which must be [harmless] already.
    pub fn show(&self, result: &Value, text: impl std::fmt::Display) -> Result<()> {
        if self.json { super::print(show::json(result)) } else { super::print(text) }
    }
}
