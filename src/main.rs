//! The `junctionmq` command. It uses only the public interface of the library.

mod cli;

use std::io::Write;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        // One write, so that the line stays whole in a file that other processes write to as well.
        std::io::stderr().write_all(format!("{}{error:#}\n", cli::ERROR_PREFIX).as_bytes()).ok();
        cli::exit_code(&error)
    })
}
