//! The front end on a real core, frame by frame: what client libraries hide, or refuse to send.

mod bad_input;
mod channels;
mod flow;
mod random_input;
mod support;
mod translation;
