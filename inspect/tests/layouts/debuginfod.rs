//! `$DEBUGINFOD_URLS`, against elfutils' own server and client.

use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::{Scratch, assert_says, refused, succeeded};

const PROXIES: [&str; 6] =
    ["ALL_PROXY", "all_proxy", "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"];

fn stripped_programs() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.c", "struct s { char c[SIZE]; } v; int main(void) { return 0; }").sh(
        "mkdir served
         for n in 1 2 3; do cc -g -DSIZE=$n -Wl,--build-id=0xabcdef0$n a.c -o full$n; strip full$n -o bare$n; done
         cp full1 full2 served",
    );
    scratch
}

fn with_servers<'a>(command: &'a mut Command, scratch: &Scratch, urls: &str) -> &'a mut Command {
    for variable in PROXIES.into_iter().chain(["DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME"]) {
        command.env_remove(variable);
    }
    command.env("HOME", scratch.path("home")).env("DEBUGINFOD_URLS", urls)
}

/// debuginfod has no option for its address, and would listen on every interface.
const BIND_TO_LOOPBACK: &str = r#"
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>
int bind(int fd, __CONST_SOCKADDR_ARG any, socklen_t size) {
    struct sockaddr_storage address;
    __builtin_memcpy(&address, any.__sockaddr__, size);
    if (address.ss_family == AF_INET)
        inet_pton(AF_INET, "127.0.0.1", &((struct sockaddr_in *)&address)->sin_addr);
    if (address.ss_family == AF_INET6)
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &((struct sockaddr_in6 *)&address)->sin6_addr);
    return syscall(SYS_bind, fd, &address, size);
}"#;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs debuginfod"]
fn the_cache_is_shared_with_elfutils_client() {
    let scratch = stripped_programs();
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
    let url = format!("http://127.0.0.1:{port}");
    scratch.write("loopback.c", BIND_TO_LOOPBACK).sh("cc -shared -fPIC loopback.c -o loopback.so");
    let mut command = Command::new("debuginfod");
    command.env("LD_PRELOAD", scratch.path("loopback.so"));
    command.args(["-d", ":memory:", "-p", &port.to_string(), "-F"]).arg(scratch.path("served"));
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let server = Server(with_servers(&mut command, &scratch, "").spawn().unwrap());

    let find = |id: &str, cache: Option<&str>| {
        let mut command = Command::new("debuginfod-find");
        with_servers(&mut command, &scratch, &url).args(["debuginfo", id]);
        command.envs(cache.map(|cache| ("DEBUGINFOD_CACHE_PATH", scratch.path(cache))));
        command.output().unwrap().status.success()
    };
    // Each try has a cache of its own, because a miss is remembered.
    let is_ready = |round: u32| {
        std::thread::sleep(Duration::from_millis(100));
        ["abcdef01", "abcdef02"].iter().all(|id| find(id, Some(&format!("try{round}"))))
    };
    assert!((0..300).any(is_ready));
    let sockets = scratch.sh("cat /proc/net/tcp*");
    assert!(!sockets.contains(&format!("00000000:{port:04X} 0")), "it listens beyond loopback");
    let report = |input: &str| {
        let mut command = scratch.layout(&["inspect", input, "s"]);
        with_servers(&mut command, &scratch, &url);
        command
    };
    let expected = |input: &str| scratch.text(&["inspect", input, "s"]);

    assert_eq!(succeeded(report("bare1").output().unwrap()), expected("full1"));
    assert!(find("abcdef02", None));
    assert_says(&refused(&mut report("bare3")), &["no debug info", &url, "not there"]);
    assert_says(&refused(&mut report("bare3")), &["a moment ago"]);

    drop(server);
    assert!(find("abcdef01", None));
    assert_eq!(succeeded(report("bare2").output().unwrap()), expected("full2"));
    let cached = report("bare2").env_remove("DEBUGINFOD_URLS").output().unwrap();
    assert_eq!(succeeded(cached), expected("full2"));
    let enforced = refused(report("bare3").env("DEBUGINFOD_URLS", format!("ima:enforcing {url}")));
    assert_says(&enforced, &["no debug info", "ima:enforcing left no server"]);
}

#[test]
fn a_wrong_file_is_refused_and_never_cached() {
    let scratch = stripped_programs();
    scratch.sh("mkdir -p wrong/buildid/abcdef01 right/buildid/abcdef01
         cp full2 wrong/buildid/abcdef01/debuginfo; cp full1 right/buildid/abcdef01/debuginfo");
    let [wrong, right] =
        ["wrong", "right"].map(|name| format!("file://{}", scratch.path(name).display()));
    let mut command = scratch.layout(&["inspect", "bare1", "s"]);
    assert_says(
        &refused(with_servers(&mut command, &scratch, &wrong)),
        &["build id does not match"],
    );
    assert_eq!(scratch.sh("find home -type f"), "");

    let output = with_servers(&mut command, &scratch, &format!("{wrong} {right}/")).output();
    assert_eq!(succeeded(output.unwrap()), scratch.text(&["inspect", "full1", "s"]));
    assert_eq!(
        scratch.sh("find home -type f"),
        "home/.cache/debuginfod_client/abcdef01/debuginfo\n"
    );
}

/// Serves the current folder, and prints its port.
const HTTPS_SERVER: &str = "
import http.server, ssl
server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('server.pem', 'server.key')
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()";

#[test]
#[ignore = "needs openssl and python3"]
fn a_server_is_trusted_only_by_the_systems_certificates() {
    let scratch = stripped_programs();
    scratch.sh("mkdir -p buildid/abcdef01 no-certificates; cp full1 buildid/abcdef01/debuginfo
         new='openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
         for name in ours other; do $new -subj /CN=$name -keyout $name.key -out $name.pem 2>&1; done
         $new -subj /CN=server -keyout server.key -out server.pem -CA ours.pem -CAkey ours.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false 2>&1");
    let mut python = Command::new("python3");
    python.args(["-c", HTTPS_SERVER]).current_dir(scratch.path(""));
    let mut server = Server(python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let trusting = |authority: &str| {
        let mut command = scratch.layout(&["inspect", "bare1", "s"]);
        with_servers(&mut command, &scratch, &format!("https://127.0.0.1:{port}"));
        command.env("SSL_CERT_FILE", authority).env("SSL_CERT_DIR", "no-certificates");
        command
    };

    assert_says(&refused(&mut trusting("other.pem")), &["certificate"]);
    let fetched = succeeded(trusting("ours.pem").output().unwrap());
    assert_eq!(fetched, scratch.text(&["inspect", "full1", "s"]));
}
