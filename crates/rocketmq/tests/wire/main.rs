//! The codec: bytes as Apache's clients write them, round trips, and input that is made up.

mod bodies;
mod frames;
mod messages;
