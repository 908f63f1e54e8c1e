//! One libFuzzer binary for every target. `docs/fuzzing.md` describes them, and `fuzz/run` builds and runs it.
//!
//! `FUZZ_TARGET` picks the target. With `FUZZ_CORPUS`, its seeds are first written into that folder.

#![no_main]

mod amqp;
mod broker;
mod log;
mod openwire;
mod records;
mod remoting;
mod samples;
mod script;
mod selector;
mod stomp;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

trait Target: Sync {
    /// Valid inputs for the search to start from.
    fn seeds(&self) -> Vec<Vec<u8>>;

    /// Tries one input, and panics at a fault.
    fn run(&self, input: &[u8]);
}

static TARGET: LazyLock<&dyn Target> = LazyLock::new(|| match env::var("FUZZ_TARGET").as_deref() {
    Ok("amqp") => &amqp::FRONT_END,
    Ok("openwire") => &openwire::FRONT_END,
    Ok("stomp") => &stomp::FRONT_END,
    Ok("remoting") => &remoting::FRONT_END,
    Ok("selector") => &selector::Selectors,
    Ok("log") => &log::DamagedLog,
    Ok("records") => &records::Records,
    _ => panic!("FUZZ_TARGET names no target; use fuzz/run"),
});

fn write_seeds() {
    let Some(corpus) = env::var_os("FUZZ_CORPUS") else { return };
    for (number, seed) in TARGET.seeds().iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).expect("the corpus can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| TARGET.run(input));
