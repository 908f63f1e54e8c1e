//! Tests that need a broker set up their way, so each starts a JunctionMQ of its own.

mod access;
mod outages;
mod retention;
mod support;
