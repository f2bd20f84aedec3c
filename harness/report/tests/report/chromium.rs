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

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Screen {
    /// With touch, and a viewport that grows with what is too wide for it, as a phone's does.
    Phone,
    /// A desktop's window that is too narrow for a panel beside the grid.
    Narrow,
    Laptop,
    Desktop,
}

impl Screen {
    pub fn size(self) -> (u32, u32) {
        match self {
            Self::Phone => (390, 720),
            Self::Narrow => (700, 720),
            Self::Laptop => (1024, 720),
            Self::Desktop => (1440, 900),
        }
    }
}

pub struct Chromium {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<String>,
    last_id: u64,
    screen: Screen,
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
        let mut it = Self {
            process,
            answers,
            session: None,
            last_id: 0,
            screen: Screen::Desktop,
            events: Vec::new(),
            _profile: profile,
        };
        let target = it.call("Target.createTarget", json!({"url": "about:blank"}));
        let session =
            it.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        it.session = session["sessionId"].as_str().map(String::from);
        for domain in ["Page", "Log", "Runtime", "Network"] {
            it.call(&format!("{domain}.enable"), json!({}));
        }
        it.use_screen(Screen::Desktop);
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

    /// Waits for what the browser does in its own time, such as a step back. Chromium's `timeout` is the limit.
    pub fn wait_for(&mut self, condition: &str) {
        while self.eval(condition) != true {}
    }

    /// Presses the browser's Back button, which must not leave the page.
    pub fn back(&mut self) {
        assert_eq!(self.eval("navigation.canGoBack"), true, "the page has no earlier step");
        let place = self.eval("navigation.currentEntry.index").as_u64().unwrap();
        self.eval("history.back()");
        self.wait_for(&format!("navigation.currentEntry.index === {}", place - 1));
        self.eval("0");
    }

    /// Whether the first element that `selector` matches is wholly on the screen, with nothing over it.
    pub fn is_in_view(&mut self, selector: &str) -> bool {
        let (width, height) = self.screen.size();
        let script = format!(
            "{{ const it = document.querySelector({}), box = it.getBoundingClientRect();
                const corners = [[box.left + 3, box.top + 3], [box.right - 3, box.bottom - 3]];
                return corners.every(([x, y]) =>
                    x < {width} && y < {height} && it.contains(document.elementFromPoint(x, y))) }}",
            json!(selector)
        );
        self.eval(&script) == true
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
        // The browser's own answers to these keys go by their codes.
        let code = match key {
            "Tab" => 9,
            "Escape" => 27,
            _ => 0,
        };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
        self.eval("0");
    }

    /// Replaces the text of the field that `selector` matches.
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.eval("document.activeElement.select()");
        text.chars().for_each(|character| self.press(&character.to_string()));
    }

    /// Scrolls to the first element that `selector` matches if need be, and clicks or taps it.
    pub fn click(&mut self, selector: &str) {
        let element = format!("document.querySelector({})", json!(selector));
        if !self.is_in_view(selector) {
            self.eval(&format!("{element}.scrollIntoView({{block: 'center', inline: 'nearest'}})"));
        }
        let place = self.eval(&format!("{element}.getClientRects()[0].toJSON()"));
        let [x, y] = ["x", "y"].map(|axis| place[axis].as_f64().unwrap() + 8.0);
        self.eval(
            "{ window.clicked = false; addEventListener('click', () => { clicked = true }, {once: true}) }",
        );
        if self.screen == Screen::Phone {
            self.touch("touchStart", &[(x, y)]);
            self.touch("touchEnd", &[]);
        } else {
            for kind in ["mousePressed", "mouseReleased"] {
                let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
                self.call("Input.dispatchMouseEvent", event);
            }
        }
        self.wait_for("clicked");
    }

    /// Drags a finger `distance` pixels to the left.
    pub fn swipe_left(&mut self, (x, y): (f64, f64), distance: u32) {
        self.touch("touchStart", &[(x, y)]);
        for moved in (0..=distance).step_by(20) {
            self.touch("touchMove", &[(x - f64::from(moved), y)]);
        }
        // Lifting it would fling the page on, for as long as the machine's speed has it.
        self.touch("touchCancel", &[]);
    }

    fn touch(&mut self, kind: &str, fingers: &[(f64, f64)]) {
        let points = Vec::from_iter(fingers.iter().map(|(x, y)| json!({"x": x, "y": y})));
        self.call("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}));
    }

    pub fn use_screen(&mut self, screen: Screen) {
        let ((width, height), is_phone) = (screen.size(), screen == Screen::Phone);
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_phone});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self.call("Emulation.setTouchEmulationEnabled", json!({"enabled": is_phone}));
        self.screen = screen;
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
