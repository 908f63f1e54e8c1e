//! RabbitMQ, and JunctionMQ over AMQP 0-9-1, with the Java library's exchanges, queues, routing keys and headers.

mod connection;
mod delay;
mod message;
mod receiver;
mod sender;

pub use receiver::open as open_receiver;
pub use sender::open as open_sender;
