//! Message selectors in the JMS and RocketMQ dialects.
