//! The subcommands, one module each.
//!
//! Results go to standard output, and logs, notes and errors to standard error. An error is one line.

mod api;
mod background;
mod bench;
mod check;
mod input;
mod log_file;
mod logging;
mod manage;
mod output;
mod receive;
mod remote;
mod run_file;
mod send;
mod serve;
mod settings;
mod store;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

pub use api::exit_code;

/// What the line of a failed command starts with.
pub const ERROR_PREFIX: &str = "error: ";

/// One message broker for RabbitMQ, ActiveMQ and RocketMQ clients. With no command, it serves.
#[derive(Parser)]
#[command(name = "junctionmq", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Serve,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker until it gets SIGINT or SIGTERM
    Serve(serve::Serve),
    /// Run the broker in the background, and return once it serves
    Start(background::Start),
    /// Stop the broker of a data folder, and return once it has ended
    Stop(background::Stop),
    /// Show whether the broker of a data folder runs, and where it listens
    Status(background::Status),
    /// Send messages from arguments, files or standard input
    Send(send::Send),
    /// Take messages from a queue and write them out
    Receive(receive::Receive),
    /// Verify a data folder that no broker is using
    Check(check::Check),
    /// Print the SQL store's tables, or move a data folder into a database or back
    #[command(subcommand)]
    Store(store::Store),
    /// Load any AMQP 0-9-1 broker, and report its rate and latency
    Bench(bench::Bench),
    #[command(flatten)]
    Manage(manage::Command),
    /// Print a shell's completions for this command
    Completions { shell: clap_complete::Shell },
}

/// Runs the command in the process's arguments.
pub fn run() -> Result<ExitCode> {
    let cli = Cli::parse();
    match cli.command.unwrap_or(Command::Serve(cli.serve)) {
        Command::Serve(serve) => serve.run()?,
        Command::Start(start) => start.run()?,
        Command::Stop(stop) => stop.run()?,
        Command::Status(status) => return status.run(),
        Command::Send(send) => block_on(send.run())??,
        Command::Receive(receive) => block_on(receive.run())??,
        Command::Check(check) => check.run()?,
        Command::Store(store) => store.run()?,
        Command::Bench(bench) => block_on(bench.run())??,
        Command::Manage(command) => command.run()?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "junctionmq", &mut script);
            print(String::from_utf8(script)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(future: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(future))
}

/// Prints a result. Unlike `println!`, it does not panic when the reader has gone.
fn print(text: impl std::fmt::Display) -> Result<()> {
    writeln!(io::stdout(), "{text}").context("cannot write to standard output")
}

/// Raises this process's limit on open files as far as it may, and returns it. `None` is no limit.
fn raise_open_file_limit() -> Option<u64> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).map_or(limit.current, |()| limit.maximum)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_flags_clash() {
        super::Cli::command().debug_assert();
    }
}
