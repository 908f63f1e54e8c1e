//! Whole nodes on a simulated network, disk and clock.

mod clients;
mod faults;
mod forming;
mod network;
mod world;
