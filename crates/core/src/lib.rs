//! The JunctionMQ broker core: routing, queues, transactions and recovery.
