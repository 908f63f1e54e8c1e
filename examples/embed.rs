//! Runs a broker inside a program until Enter is pressed: `cargo run --example embed [DATA_FOLDER]`.

use junctionmq::{Config, Server};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config = std::env::args_os().nth(1).map_or_else(Config::in_memory, Config::on_disk);
    let server = Server::start(config)?;
    for endpoint in server.endpoints() {
        println!("{:8}  {}", endpoint.name, endpoint.url);
    }
    println!("Press Enter to stop.");
    std::io::stdin().read_line(&mut String::new())?;
    Ok(server.stop()?)
}
