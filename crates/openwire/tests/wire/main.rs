//! The codec, through its public interface.

mod frames;
mod generate;
mod handshake;
mod values;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(61616), failure_persistence: None, ..Config::default() }
}
