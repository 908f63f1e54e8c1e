//! A lean AMQP 0-9-1 client and load generator.
