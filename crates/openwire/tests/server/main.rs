//! The broker against a client that writes its own frames, for what no real client can be made to send.

mod bad_input;
mod client;
mod delivery;
