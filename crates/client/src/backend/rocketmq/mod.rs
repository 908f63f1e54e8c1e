//! Apache RocketMQ, Alibaba Cloud RocketMQ, and JunctionMQ, over the remoting protocol.
//!
//! A sender or receiver here has several connections, and makes each again when it is next needed.

mod cluster;
mod dialect;
mod link;
mod message;
mod queue;
mod receiver;
mod sender;

pub use receiver::open as open_receiver;
pub use sender::open as open_sender;
