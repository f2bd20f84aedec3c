//! Workloads on the service profiler.

use std::ffi::c_char;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use rankle_protocol::event::Event;
use rankle_protocol::layout::read_json;
use rankle_protocol::profiler::{self, Switch};
use rankle_protocol::units::Rank;
use rankle_protocol::workload::{ProfilerControl, ProfilerScenario};
use rankle_workload::{Job, Library, Step, Stop};
use serde_json::{Map, Value, json};

use super::barrier;

rankle_workload::functions! {
    struct Recorder {
        fn IsValidDomain(*const c_char) -> bool;
        fn MarkEventEx(*const c_char, *const c_char, *const c_char);
    }
}

const NEXT_SECOND: Duration = Duration::from_secs(1);
const TIME_LIMIT: Duration = Duration::from_secs(2);

struct Profiler<'a> {
    job: &'a Job,
    switch: Switch,
    recorder: Recorder,
    file: PathBuf,
    data: PathBuf,
    /// What a fault adds to a file that is on.
    setting: Map<String, Value>,
}

pub fn control(job: &Job, workload: &ProfilerControl) -> Step {
    let profiler = Profiler::load(job)?;
    match workload.scenario {
        ProfilerScenario::Create => profiler.create(),
        ProfilerScenario::Start => {
            profiler.edit(json!({"enable": 1}), NEXT_SECOND)?;
            profiler.expect(true, "with a file that is on");
        }
        ProfilerScenario::Toggle => profiler.toggle(&[false, true, false, true, false], NEXT_SECOND)?,
        ProfilerScenario::QuickToggle => profiler.toggle(&[false, true, false], Duration::ZERO)?,
        ProfilerScenario::TimeLimit => profiler.time_limit()?,
        ProfilerScenario::Domains => profiler.domains()?,
    }
    Ok(())
}

fn unable(error: io::Error) -> Stop {
    Stop::Unable(format!("cannot write the profiler's file: {error}"))
}

impl<'a> Profiler<'a> {
    fn load(job: &'a Job) -> Step<Self> {
        let folder = job.folder.0.join("profiler");
        fs::create_dir_all(&folder).map_err(unable)?;
        let file = folder.join(env::var_os(ProfilerControl::FILE_VARIABLE).unwrap_or("config.json".into()));
        let setting = env::var(ProfilerControl::SETTING_VARIABLE).unwrap_or_default();
        let setting = serde_json::from_str(&format!("{{{setting}}}")).map_err(|error| {
            Stop::Unable(format!("{} is no JSON member: {error}", ProfilerControl::SETTING_VARIABLE))
        })?;
        // Always ours, because an inherited one names the file of a real service.
        // SAFETY: there is no other thread yet.
        unsafe { env::set_var(profiler::PATH_VARIABLE, &file) };
        let library = Library::open(job, profiler::LIBRARY)?;
        // SAFETY: that is its type.
        let switch = Switch(unsafe { library.function("IsEnable")? });
        Ok(Self {
            job,
            switch,
            recorder: Recorder::load(&library)?,
            file,
            data: folder.join("data"),
            setting,
        })
    }

    fn wrong(&self, detail: String) {
        self.job.emit(&Event::WrongData { detail });
    }

    /// Rank 0 replaces the file, once all ranks have seen the one before.
    fn edit(&self, mut config: Value, later: Duration) -> Step {
        barrier(self.job)?;
        if self.job.rank == Rank(0) {
            config["prof_dir"] = self.data.to_string_lossy().into();
            if config["enable"] == 1 {
                self.setting.iter().for_each(|(key, value)| config[key] = value.clone());
            }
            profiler::replace_config(&self.file, &config, later).map_err(unable)?;
        }
        barrier(self.job)
    }

    fn expect(&self, on: bool, when: &str) -> bool {
        let followed = self.switch.becomes(on);
        // With a bad setting, the file does not say what is right.
        if !followed && self.setting.is_empty() {
            self.wrong(format!("profiling is {} {when}", if on { "off" } else { "on" }));
        }
        followed
    }

    fn create(&self) {
        self.expect(false, "with no file");
        let has_own_name = env::var_os(ProfilerControl::FILE_VARIABLE).is_none();
        match read_json::<Value>(&self.file) {
            Ok(config) if config["enable"] == 0 => self.job.note("created", config),
            Ok(config) => self.wrong(format!("the file that was created is not off: {config}")),
            Err(error) if has_own_name => self.wrong(format!("no file was created: {error}")),
            Err(_) => {}
        }
    }

    fn toggle(&self, states: &[bool], last_edit_later: Duration) -> Step {
        let mut recorded = false;
        for (number, &on) in states.iter().enumerate() {
            let later = if number + 1 == states.len() { last_edit_later } else { NEXT_SECOND };
            self.edit(json!({"enable": u8::from(on)}), later)?;
            if self.expect(on, &format!("after edit {number} of its file")) && on {
                // SAFETY: all three are C strings.
                unsafe {
                    (self.recorder.MarkEventEx)(c"rankle".as_ptr(), c"Request".as_ptr(), c"{}".as_ptr())
                };
                recorded = true;
            }
        }
        // The library writes from a thread of its own.
        let (database, start) = (format!("-{}.db", std::process::id()), Instant::now());
        while recorded && !has_file(&self.data, &database) {
            if start.elapsed() > Switch::PATIENCE {
                self.wrong(format!("profiling was on, and left no file *{database}"));
                break;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn time_limit(&self) -> Step {
        self.edit(json!({"enable": 1, "timelimit": TIME_LIMIT.as_secs()}), NEXT_SECOND)?;
        let start = Instant::now();
        if self.expect(true, "with a file that is on") && self.expect(false, "long after its time limit") {
            let ran = start.elapsed();
            self.job.note("seconds on", ran.as_secs_f64());
            if ran < TIME_LIMIT / 2 {
                self.wrong(format!("profiling stopped after {ran:.1?} of its {TIME_LIMIT:?}"));
            }
        }
        Ok(())
    }

    fn domains(&self) -> Step {
        self.edit(json!({"enable": 1, "domain": "Request; KVCache"}), NEXT_SECOND)?;
        self.expect(true, "with a file that is on");
        for (domain, listed) in
            [(c"Request", true), (c"KVCache", true), (c"request", false), (c"ModelExecute", false)]
        {
            // SAFETY: it is a C string.
            if unsafe { (self.recorder.IsValidDomain)(domain.as_ptr()) } != listed {
                self.wrong(format!(
                    "the domain {domain:?} is {}",
                    if listed { "refused" } else { "accepted" }
                ));
            }
        }
        Ok(())
    }
}

fn has_file(folder: &Path, ending: &str) -> bool {
    let mut paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.any(|path| path.to_string_lossy().ends_with(ending) || has_file(&path, ending))
}
