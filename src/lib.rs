//! JunctionMQ: one message broker for RabbitMQ, ActiveMQ and RocketMQ clients.
