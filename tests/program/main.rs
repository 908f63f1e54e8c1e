//! Drives the real `junctionmq` binary, and the library as a program that embeds it would.

mod background;
mod bench;
mod check;
mod crash;
mod embedding;
mod import;
mod listeners;
mod manage;
mod serve;
mod shell;
mod support;
mod tls;
