//! A headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::Engine;
use serde_json::{Value, json};
use tempfile::TempDir;

/// The browser reads descriptor 3 and writes 4. `timeout` ends it if it stops answering.
const START: &str = r#"exec timeout -k 5 300 "$@" 3<&0 4>&1 </dev/null >&2"#;
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

pub struct Chromium {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<String>,
    last_id: u64,
    /// Since the last page was opened.
    events: Vec<Value>,
    _profile: TempDir,
}

impl Chromium {
    /// Starts `RANKLE_CHROMIUM`, or else the `chromium` on `PATH`.
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        let mut process = Command::new("sh")
            .args(["-c", START, "sh"])
            .arg(std::env::var_os("RANKLE_CHROMIUM").unwrap_or("chromium".into()))
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut it =
            Self { process, answers, session: None, last_id: 0, events: Vec::new(), _profile: profile };
        let target = it.call("Target.createTarget", json!({"url": "about:blank"}));
        let session =
            it.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        it.session = session["sessionId"].as_str().map(String::from);
        for domain in ["Page", "Log", "Runtime", "Network"] {
            it.call(&format!("{domain}.enable"), json!({}));
        }
        it.resize(1440, 900);
        it
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.answers.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium has gone, or is not installed; RANKLE_CHROMIUM names it");
        serde_json::from_slice(&bytes).unwrap()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        self.session.iter().for_each(|session| request["sessionId"] = session.as_str().into());
        // If it has gone, `receive` says so.
        let _ = self.process.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes());
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// `rest` is the query and the fragment. The page must not be the one that is open.
    pub fn open(&mut self, page: &Path, rest: &str) {
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{}{rest}", page.display())}));
        while self.events("Page.loadEventFired").is_empty() {
            let event = self.receive();
            self.events.push(event);
        }
    }

    pub fn events(&self, method: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["method"] == method).map(|event| &event["params"]).collect()
    }

    /// The value of `script`, once the page has dealt with what came before.
    pub fn eval(&mut self, script: &str) -> Value {
        let settled = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))";
        let expression = format!("{settled}.then(() => {script})");
        let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each visible element that `selector` matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts =
            self.eval(&format!("{all}.filter((it) => it.checkVisibility()).map((it) => it.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Presses a key with a name such as `Enter`, or that of one character.
    pub fn press(&mut self, key: &str) {
        let text = if key == "Enter" {
            "\r"
        } else if key.len() == 1 {
            key
        } else {
            ""
        };
        for kind in ["keyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({"type": kind, "key": key, "text": text}));
        }
        self.eval("0");
    }

    pub fn click(&mut self, selector: &str) {
        let place = self
            .eval(&format!("document.querySelector({}).getBoundingClientRect().toJSON()", json!(selector)));
        let [x, y] = ["x", "y"].map(|axis| place[axis].as_f64().unwrap() + 8.0);
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Saves a picture to look at, if `RANKLE_SCREENSHOTS` names a folder.
    pub fn screenshot(&mut self, name: &str) {
        let Some(folder) = std::env::var_os("RANKLE_SCREENSHOTS") else { return };
        let picture = self.call("Page.captureScreenshot", json!({}));
        let bytes = base64::engine::general_purpose::STANDARD.decode(picture["data"].as_str().unwrap());
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(Path::new(&folder).join(format!("{name}.png")), bytes.unwrap()).unwrap();
    }
}

impl Drop for Chromium {
    /// It leaves when its pipe is closed, which `wait` does.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
