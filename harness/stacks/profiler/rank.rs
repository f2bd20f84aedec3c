//! Workloads on the service profiler.

use std::ffi::c_char;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use rankle_protocol::event::Event;
use rankle_protocol::layout::read_json;
use rankle_protocol::profiler::{self, Switch};
use rankle_protocol::units::Rank;
use rankle_protocol::workload::{ProfilerControl, ProfilerScenario, Workload};
use rankle_workload::{Job, Library, Step, Stop};
use serde_json::{Map, Value, json};

const NEXT_SECOND: Duration = Duration::from_secs(1);
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// A device node that exists wherever the NPU's driver is installed.
const DRIVER_DEVICE: &str = "/dev/davinci_manager";

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::ProfilerControl(workload) => Some(control(job, workload)),
        _ => None,
    }
}

fn control(job: &Job, workload: &ProfilerControl) -> Step {
    let file = || ConfigFile::new(job, &job.folder.0.join("profiler"));
    match workload.scenario {
        ProfilerScenario::Create => create(job),
        ProfilerScenario::Start => Profiler::start(file()?, json!({"enable": 1})).map(drop),
        ProfilerScenario::Toggle => toggle(file()?, &[true, false, true, false], NEXT_SECOND),
        ProfilerScenario::QuickToggle => toggle(file()?, &[true, false], Duration::ZERO),
        ProfilerScenario::TimeLimit => time_limit(file()?),
        ProfilerScenario::Domains => domains(file()?),
    }
}

fn create(job: &Job) -> Step {
    // The library creates no file in another user's folder, or under a path with a blank or the like.
    // The record's folder may be either, and the job's temporary folder is neither.
    let folder = env::temp_dir().join(format!("rankle-profiler-{}", std::process::id()));
    let file = ConfigFile::new(job, &folder)?;
    // With CANN 8.2 the library writes a temporary copy of the file in the working folder.
    env::set_current_dir(&folder).map_err(unable)?;
    let profiler = Profiler::load(file)?;
    profiler.expect(false, "with no file");
    let has_own_name = env::var_os(ProfilerControl::FILE_VARIABLE).is_none();
    match read_json::<Value>(&profiler.file.path) {
        Ok(config) if config["enable"] == 0 => job.note("created", config),
        Ok(config) => profiler.wrong(format!("the file that was created is not off: {config}")),
        Err(error) if has_own_name => profiler.wrong(format!("no file was created: {error}")),
        Err(_) => {}
    }
    fs::remove_dir_all(folder).map_err(unable)
}

/// Starts with a file that is off, and takes it through `states`.
fn toggle(file: ConfigFile<'_>, states: &[bool], last_edit_later: Duration) -> Step {
    let profiler = Profiler::start(file, json!({"enable": 0}))?;
    let mut recorded = false;
    for (number, &on) in (1..).zip(states) {
        let later = if number == states.len() { last_edit_later } else { NEXT_SECOND };
        profiler.file.edit(json!({"enable": u8::from(on)}), later)?;
        if profiler.expect(on, &format!("after edit {number} of its file")) && on {
            profiler.mark_event();
            recorded = true;
        }
    }
    // The library writes from a thread of its own.
    let (process, start) = (std::process::id(), Instant::now());
    while recorded && !profiler.is_before_cann_8_2() && !has_database(&profiler.file.data, process) {
        if start.elapsed() > Switch::TIMEOUT {
            profiler.wrong(format!("profiling was on, and left no file *-{process}*.db"));
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn time_limit(file: ConfigFile<'_>) -> Step {
    let start = Instant::now();
    let profiler = Profiler::start(file, json!({"enable": 1, "timelimit": TIME_LIMIT.as_secs()}))?;
    if profiler.expect(false, "long after its time limit") {
        let ran = start.elapsed();
        profiler.file.job.note("seconds on", ran.as_secs_f64());
        if ran < TIME_LIMIT / 2 {
            profiler.wrong(format!("profiling stopped after {ran:.1?} of its {TIME_LIMIT:?}"));
        }
    }
    Ok(())
}

fn domains(file: ConfigFile<'_>) -> Step {
    let profiler = Profiler::start(file, json!({"enable": 1, "domain": "Request; KVCache"}))?;
    let Some(is_valid_domain) = profiler.is_valid_domain else {
        return Err(Stop::Unable("this profiler has no IsValidDomain, which came with CANN 8.2".into()));
    };
    for (domain, listed) in
        [(c"Request", true), (c"KVCache", true), (c"request", false), (c"ModelExecute", false)]
    {
        // SAFETY: it is a C string.
        if unsafe { is_valid_domain(domain.as_ptr()) } != listed {
            profiler
                .wrong(format!("the domain {domain:?} is {}", if listed { "refused" } else { "accepted" }));
        }
    }
    Ok(())
}

fn unable(error: io::Error) -> Stop {
    Stop::Unable(format!("cannot write the profiler's file: {error}"))
}

/// The one file that all ranks' libraries watch.
struct ConfigFile<'a> {
    job: &'a Job,
    path: PathBuf,
    data: PathBuf,
    /// What a fault adds to a file that is on.
    setting: Map<String, Value>,
}

impl<'a> ConfigFile<'a> {
    /// Names it to the library, and does not write it yet.
    fn new(job: &'a Job, folder: &Path) -> Step<Self> {
        fs::create_dir_all(folder).map_err(unable)?;
        let path = folder.join(env::var_os(ProfilerControl::FILE_VARIABLE).unwrap_or("config.json".into()));
        let setting = env::var(ProfilerControl::SETTING_VARIABLE).unwrap_or_default();
        let setting = serde_json::from_str(&format!("{{{setting}}}")).map_err(|error| {
            Stop::Unable(format!("{} is not a JSON member: {error}", ProfilerControl::SETTING_VARIABLE))
        })?;
        // Always ours, because an inherited one names the file of a real service.
        // SAFETY: there is no other thread yet.
        unsafe { env::set_var(profiler::PATH_VARIABLE, &path) };
        Ok(Self { job, path, data: folder.join("data"), setting })
    }

    /// Rank 0 replaces the file, once all ranks have seen the one before.
    fn edit(&self, mut config: Value, later: Duration) -> Step {
        self.job.meet()?;
        if self.job.rank == Rank(0) {
            config["prof_dir"] = self.data.to_string_lossy().into();
            if config["enable"] == 1 {
                self.setting.iter().for_each(|(key, value)| config[key] = value.clone());
            }
            profiler::replace_config(&self.path, &config, later).map_err(unable)?;
        }
        self.job.meet()
    }
}

type Text = *const c_char;

/// The loaded library. Releases differ in what they export.
struct Profiler<'a> {
    file: ConfigFile<'a>,
    switch: Switch,
    is_valid_domain: Option<unsafe extern "C" fn(domain: Text) -> bool>,
    mark: Mark,
}

enum Mark {
    /// `MarkEventEx`, which services use from 26.0.0.
    InDomain(unsafe extern "C" fn(name: Text, domain: Text, message: Text)),
    /// `MarkEvent`.
    Plain(unsafe extern "C" fn(message: Text)),
}

impl<'a> Profiler<'a> {
    /// Writes the file first, because with CANN 8.2 loading the library starts a thread that reads it.
    fn start(file: ConfigFile<'a>, config: Value) -> Step<Self> {
        let on = config["enable"] == 1;
        file.edit(config, NEXT_SECOND)?;
        let profiler = Self::load(file)?;
        profiler.expect(on, if on { "with a file that is on" } else { "with a file that is off" });
        Ok(profiler)
    }

    fn load(file: ConfigFile<'a>) -> Step<Self> {
        let library = Library::open(file.job, profiler::LIBRARY)?;
        // SAFETY: the signatures are those of the vendor's header.
        unsafe {
            Ok(Self {
                file,
                switch: Switch(library.function("IsEnable")?),
                is_valid_domain: library.function("IsValidDomain").ok(),
                mark: match library.function("MarkEventEx") {
                    Ok(function) => Mark::InDomain(function),
                    Err(_) => Mark::Plain(library.function("MarkEvent")?),
                },
            })
        }
    }

    /// Such a library has no domains and no database, and works only with an NPU.
    fn is_before_cann_8_2(&self) -> bool {
        self.is_valid_domain.is_none()
    }

    fn mark_event(&self) {
        // SAFETY: all are C strings.
        unsafe {
            match self.mark {
                Mark::InDomain(mark) => mark(c"rankle".as_ptr(), c"Request".as_ptr(), c"{}".as_ptr()),
                Mark::Plain(mark) => mark(c"{^name^:^rankle^,^domain^:^Request^}".as_ptr()),
            }
        }
    }

    fn wrong(&self, detail: String) {
        self.file.job.emit(&if self.is_before_cann_8_2() && !Path::new(DRIVER_DEVICE).exists() {
            Event::Unable { reason: format!("{detail}, but before CANN 8.2 the profiler needs an NPU") }
        } else {
            Event::WrongData { detail }
        });
    }

    fn expect(&self, on: bool, when: &str) -> bool {
        let followed = self.switch.becomes(on);
        // With a bad setting, the file does not say what is right.
        if !followed && self.file.setting.is_empty() {
            self.wrong(format!("profiling is {} {when}", if on { "off" } else { "on" }));
        }
        followed
    }
}

/// Its name ends in `-PROCESS.db`, or with CANN 8.2 in `-PROCESS-THREAD.db`.
fn has_database(folder: &Path, process: u32) -> bool {
    let is_ours = |name: &str| {
        name.strip_suffix(".db")
            .is_some_and(|stem| stem.rsplit('-').take(2).any(|id| id == process.to_string()))
    };
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| is_ours(&entry.file_name().to_string_lossy()) || has_database(&entry.path(), process))
}
