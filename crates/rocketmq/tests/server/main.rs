//! The name server and broker, driven frame by frame: what Apache's clients never send, and what they cannot show.

mod access;
mod bad_input;
mod consuming;
mod groups;
mod sending;
mod support;
mod translation;
