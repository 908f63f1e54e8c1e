//! One suite for every broker. Only the YAML differs.
//!
//! Without `CLIENT_BACKEND` it runs on the embedded broker. With `rabbitmq`, `activemq`, `rocketmq` or `aliyun` it runs
//! on the broker that `scripts/with-broker` has started.

mod crashes;
mod delivering;
mod groups;
mod parked;
mod refusals;
mod retrying;
mod support;
mod transactions;
