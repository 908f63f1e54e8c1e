//! AMQP 0-9-1 for JunctionMQ: the wire codec and the front end.

pub mod wire;
