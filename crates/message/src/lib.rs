//! The protocol-neutral message model of JunctionMQ.
