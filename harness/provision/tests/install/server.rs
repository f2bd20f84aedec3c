//! An HTTP server on loopback, whose replies a test chooses.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

/// Answers each request on a thread of its own, until the test's process ends. Gives its address.
///
/// `reply` gets the path without its first slash.
pub fn serve(reply: impl Fn(&str, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let reply = Arc::new(reply);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let reply = Arc::clone(&reply);
            thread::spawn(move || {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head.first()?.split(' ').nth(1)?.strip_prefix('/')?;
                reply(path, &mut stream).ok()
            });
        }
    });
    address
}

/// Sends `body`, under a promise of `length` bytes.
pub fn send(stream: &mut TcpStream, status: u16, length: usize, body: &[u8]) -> io::Result<()> {
    // pip reads an index only as HTML, and nothing else looks at the type.
    let head = format!("Content-Length: {length}\r\nContent-Type: text/html\r\nConnection: close");
    write!(stream, "HTTP/1.1 {status} Reply\r\n{head}\r\n\r\n")?;
    stream.write_all(body)
}
