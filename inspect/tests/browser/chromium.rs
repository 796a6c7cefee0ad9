//! Opens a page in headless Chromium and asks it questions.

use std::fs;
use std::io::ErrorKind;
use std::process::Command;

use serde_json::Value;

const BROWSERS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --window-size=1200,900 --dump-dom";
const ANSWER_TAG: &str = r#"<script id="answer" type="application/json">"#;

/// Runs before the page's own scripts.
const WATCHER: &str = r#"<script>
const faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
const all = (selector) => [...document.querySelectorAll(selector)];
</script>"#;

#[derive(Clone, Copy)]
pub(crate) enum Scheme {
    Dark = 0,
    Light = 1,
}

/// What `probe`, the body of a JavaScript function, returns once the page has loaded.
pub(crate) fn ask(page: &str, scheme: Scheme, probe: &str) -> Value {
    let reporter = format!(
        r#"<script>addEventListener("load", () => {{
            let value;
            try {{ value = (() => {{ {probe} }})(); }} catch (error) {{ faults.push(String(error)); }}
            const answer = Object.assign(document.createElement("script"), {{ id: "answer", type: "application/json" }});
            answer.textContent = JSON.stringify({{ value, faults }}).replaceAll("<", "\\u003c");
            document.body.append(answer);
        }});</script>"#
    );
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("page.html");
    fs::write(&file, page.replacen("</head>", &format!("{WATCHER}{reporter}</head>"), 1)).unwrap();

    let start = |browser| {
        let mut command = Command::new(browser);
        command.args(FLAGS.split_whitespace());
        command.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        command.arg(format!("--blink-settings=preferredColorScheme={}", scheme as u8));
        // Chromium does not start as root with its sandbox on.
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&file.metadata().unwrap()) == 0 {
            command.arg("--no-sandbox");
        }
        match command.arg(&file).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            result => Some(result.unwrap()),
        }
    };
    let output = BROWSERS.into_iter().find_map(start).expect("Chromium is not on the PATH");
    let dom = String::from_utf8(output.stdout).unwrap();
    let Some((_, answer)) = dom.rsplit_once(ANSWER_TAG) else {
        panic!("the page gave no answer: {}", String::from_utf8_lossy(&output.stderr));
    };
    let mut answer: Value =
        serde_json::from_str(answer.split_once("</script>").unwrap().0).unwrap();
    assert_eq!(answer["faults"], serde_json::json!([]));
    answer["value"].take()
}
