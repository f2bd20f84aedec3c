//! A case as TOML, and folders of such files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rankle_protocol::names::UnknownName;
use rankle_text::output::printable;
use rankle_toolchain::trust::check_found;
use rankle_toolchain::{anchor_name, names_folder};

use super::{Bundled, Demand, rename_files, resolved};
use crate::privacy::Secrets;
use crate::workload::{Program, Workload};
use crate::{Case, Config, Control, Error, Result};

pub const FORMAT: u32 = 1;
const LARGEST: usize = 1 << 20;
const DEFAULT_FOLDER: &str = "rankle-cases";
/// Finding the line of a mistake reads the text once for each line.
const MOST_LINES_SEARCHED: usize = 500;
const LONGEST_SEARCH: Duration = Duration::from_secs(2);
/// Each is a regular expression to compile, and to hold against every line of every log.
const MOST_RULES: usize = 1000;
const TOO_MANY: &str = "a case has at most";

struct Mistake {
    message: String,
    /// Where the parser stopped, if it was the parser that did.
    offset: Option<usize>,
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        let message = error.message().trim();
        let unknown = ["field", "variant"].into_iter().zip(["key", "value"]).find_map(|(word, what)| {
            let (given, valid) =
                message.strip_prefix(&format!("unknown {word} `"))?.rsplit_once("`, expected ")?;
            Some(UnknownName::new(what, given, valid.split('`').skip(1).step_by(2)).to_string())
        });
        let in_plain_words = || match message.rsplit_once(", expected ") {
            Some((given, "u16" | "u32" | "u64" | "usize" | "i32" | "i64"))
                if given.starts_with("invalid type") =>
            {
                format!("{given}, expected a whole number without quotes")
            }
            _ => message.into(),
        };
        Self { message: unknown.unwrap_or_else(in_plain_words), offset: error.span().map(|it| it.start) }
    }
}

fn parse(text: &str) -> Result<Case, Mistake> {
    let mistake = |message: String| Mistake { message, offset: None };
    let table: toml::Table = text.parse()?;
    match table.get("format").map(toml::Value::as_integer) {
        None => {
            return Err(Mistake {
                offset: Some(0),
                ..mistake(format!("missing field `format`; start with format = {FORMAT}"))
            });
        }
        Some(Some(format)) if format != i64::from(FORMAT) => {
            return Err(mistake(format!(
                "the case has format {format}, and this rankle reads format {FORMAT}"
            )));
        }
        _ => {}
    }
    let mut table = table.into();
    let rules = count_rules(&table);
    if rules > MOST_RULES {
        let problem = format!("{TOO_MANY} {MOST_RULES} rules and patterns in all, and this one has {rules}");
        return Err(Mistake { offset: text.find("rules").or(Some(0)), ..mistake(problem) });
    }
    if let Some(problem) = bad_rule(&table) {
        return Err(mistake(problem));
    }
    // Only the text can show where a mistake is, so that is read unless it had to be changed.
    let case: Case = match split_cflags(&mut table).map_err(mistake)? {
        true => table.try_into()?,
        false => toml::from_str(text)?,
    };
    case.validate().map_err(|error| mistake(error.to_string())).map(|()| case)
}

/// Makes a list of each workload's `cflags` that is one string, as a shell would. Says whether there was one.
fn split_cflags(value: &mut toml::Value) -> Result<bool, String> {
    let Some(table) = value.as_table_mut() else { return Ok(false) };
    let is_program = table.get("kind").and_then(toml::Value::as_str) == Some("program");
    if let Some(flags) = table.get_mut("cflags").filter(|_| is_program)
        && let Some(line) = flags.as_str()
    {
        *flags = shlex::split(line).ok_or("a quote in cflags is never closed")?.into();
        return Ok(true);
    }
    table.iter_mut().try_fold(false, |found, (_, inner)| Ok(split_cflags(inner)? || found))
}

/// The rules of all expectations, the `error_lines`, and the patterns that describe stacks.
fn count_rules(value: &toml::Value) -> usize {
    let of_entry = |(key, value): (&String, &toml::Value)| match (key.as_str(), value) {
        ("rules" | "error_lines" | "expect_output" | "reject_output", toml::Value::Array(rules)) => {
            rules.len()
        }
        ("when" | "only_on" | "ipc_off", _) => count_texts(value),
        _ => count_rules(value),
    };
    match value {
        toml::Value::Table(table) => table.iter().map(of_entry).sum(),
        toml::Value::Array(array) => array.iter().map(count_rules).sum(),
        _ => 0,
    }
}

fn count_texts(value: &toml::Value) -> usize {
    match value {
        toml::Value::Table(table) => table.values().map(count_texts).sum(),
        toml::Value::Array(array) => array.iter().map(count_texts).sum(),
        _ => 1,
    }
}

/// serde takes one demand from a rule. It would drop the rest without a word, and not name one that is misspelt.
fn bad_rule(value: &toml::Value) -> Option<String> {
    let rules = value.get("rules").and_then(toml::Value::as_array).into_iter().flatten();
    let problem = |rule: &toml::Table| {
        let mut demands = rule.clone();
        demands.remove("rank");
        match demands.len() {
            0 => Some("missing field in a rule: its demand, such as `log` or `error`".into()),
            1 => demands.try_into::<Demand>().err().map(|error| Mistake::from(error).message),
            _ => {
                let keys = Vec::from_iter(demands.keys().cloned()).join(" and ");
                Some(format!("a rule has one demand, and perhaps a rank, but this one has {keys}"))
            }
        }
    };
    rules.filter_map(toml::Value::as_table).find_map(problem).or_else(|| match value {
        toml::Value::Table(table) => table.values().find_map(bad_rule),
        toml::Value::Array(array) => array.iter().find_map(bad_rule),
        _ => None,
    })
}

/// The parser can only point at a whole workload, and validation at nothing. The line at fault is then the
/// one without which the mistake goes away.
fn line_of(mistake: &Mistake, text: &str) -> usize {
    let lines: Vec<&str> = text.lines().collect();
    let before = mistake.offset.and_then(|offset| text.get(..offset));
    let pointed = before.map(|before| before.matches('\n').count());
    let opens = |line: &&str| line.trim_start().starts_with('[') || line.trim_end().ends_with('[');
    let is_header = |line: usize| lines.get(line).is_some_and(opens);
    let is_exact = ["missing field", TOO_MANY].iter().any(|it| mistake.message.starts_with(it))
        || text.parse::<toml::Table>().is_err();
    if pointed.is_some_and(|line| is_exact || !is_header(line)) || lines.len() > MOST_LINES_SEARCHED {
        return pointed.unwrap_or(0) + 1;
    }
    let suspicion = |&line: &usize| {
        let (key, value) = lines[line].split_once('=').unwrap_or((lines[line], lines[line]));
        let words = [key.trim().trim_end_matches('s'), value.trim().trim_matches(['"', ','])];
        // The case's name is in every message of validation.
        let problem = mistake.message.split_once("\": ").map_or(mistake.message.as_str(), |it| it.1);
        let is_named = words.iter().filter(|word| word.len() > 1 && problem.contains(*word)).count();
        match parse(&[&lines[..line], &lines[line + 1..]].concat().join("\n")) {
            Ok(_) => 6 + is_named,
            Err(other) if other.message == mistake.message || is_header(line) => 0,
            Err(other) if other.message.starts_with("missing field") => is_named,
            Err(other) => is_named + if other.offset.is_none() { 3 } else { 0 },
        }
    };
    let start = Instant::now();
    let likeliest = (0..lines.len())
        .take_while(|_| start.elapsed() < LONGEST_SEARCH)
        .map(|line| (suspicion(&line), line))
        .max();
    likeliest.filter(|(suspicion, _)| *suspicion > 0).map(|(_, line)| line).or(pointed).unwrap_or(0) + 1
}

/// What a web page or a word processor put on this line, if the text is no TOML. It is hard to see.
fn pasted_mark(text: &str, line: usize) -> Option<&'static str> {
    let line = text.lines().nth(line - 1).filter(|_| text.parse::<toml::Table>().is_err())?;
    if line.trim_start().starts_with("```") {
        Some("leave out Markdown's fence")
    } else if line.contains(['\u{a0}', '\u{202f}', '\u{200b}', '\u{3000}', '\u{feff}']) {
        Some("this line has a no-break or invisible space, so type it anew")
    } else {
        line.contains(['“', '”', '„', '‘', '’'])
            .then_some("this line has curly quotes, and TOML needs straight ones")
    }
}

impl Case {
    /// In the program of a case file, in its arguments and flags and in its input, this stands for the file's folder.
    pub const HERE: &str = "{here}";

    /// Reads and validates a case. A mistake is shown with its line.
    ///
    /// ```
    /// use rankle::prelude::*;
    ///
    /// let text = r#"format = 1
    /// name = "mine::short_receive"
    /// faults = ["rank=1,call=MPI_Recv,count=50"]
    /// workload = { kind = "point_to_point" }
    /// expect = { outcomes = ["reported"] }
    /// "#;
    /// let built = Case::new("mine::short_receive", workload::PointToPoint::default())
    ///     .inject(Fault::on_rank(1).at(Call::MpiRecv).count_to(50))
    ///     .expect(Outcome::Reported);
    /// assert_eq!(Case::from_toml(text)?, built);
    ///
    /// let mistake = Case::from_toml(&text.replace("faults", "fault")).unwrap_err();
    /// assert_eq!(mistake.to_string(), r#"line 3: unknown key "fault"; did you mean "faults"?"#);
    /// # Ok::<(), rankle::Error>(())
    /// ```
    pub fn from_toml(text: &str) -> Result<Self> {
        if text.len() > LARGEST {
            return Err(Error::Case("a case file has at most 1 MiB".into()));
        }
        // The parser would keep the carriage returns inside a string of several lines.
        let text = &text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        parse(text).map_err(|mistake| {
            let line = line_of(&mistake, text);
            let pasted = pasted_mark(text, line).map(|advice| format!("; {advice}")).unwrap_or_default();
            Error::Case(format!("line {line}: {}{pasted}", printable(&mistake.message)))
        })
    }

    /// Writes what [`Case::from_toml`] reads.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|error| Error::Case(format!("cannot write {}: {error}", self.label())))
    }

    /// Reads a case file. Its program is looked for beside it, and then on `PATH`. One that lies in an unpacked
    /// bundle [is confined](Case::is_confined).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read = File::open(path).and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes));
        read.map_err(Error::io("read", path))?;
        let case = match str::from_utf8(&bytes) {
            Err(error) if bytes.len() <= LARGEST => {
                let line = 1 + bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
                Err(Error::Case(format!("line {line}: save this file as UTF-8")))
            }
            _ => Self::from_toml(&String::from_utf8_lossy(&bytes)),
        };
        let case = case.map_err(|error| Error::Format { path: path.into(), problem: error.to_string() })?;
        let folder = folder_of(path)?;
        let Some(bundled) = Bundled::around(&folder.join(path.file_name().unwrap_or_default())) else {
            return Ok(case.beside(&folder).with_neighbours_in(&folder).within_its_bundle());
        };
        let case = case.without_users_resources();
        let here = folder.canonicalize().ok().filter(|it| it.starts_with(&bundled.folder));
        Ok(Self { bundled: Some(bundled.clone()), ..case.beside(&here.unwrap_or(bundled.folder)) })
    }

    /// Every variable that it sets, on any stack.
    pub fn all_env(&self) -> impl Iterator<Item = (&String, &String)> {
        self.env.iter().chain(self.env_on.iter().flat_map(|it| &it.env))
    }

    /// Its program, and that of its control.
    fn programs(&mut self) -> impl Iterator<Item = &mut Program> {
        let twin =
            if let Control::Twin(twin) = &mut self.control { twin.workload.as_deref_mut() } else { None };
        twin.into_iter().chain([&mut self.workload]).filter_map(|workload| match workload {
            Workload::Program(program) => Some(program),
            _ => None,
        })
    }

    /// A stranger may choose neither a folder whose programs rankle would run, nor to read the user's input.
    fn without_users_resources(mut self) -> Self {
        self.toolchains.retain(|name| !names_folder(name));
        self.programs().filter(|program| program.has_own_stdin()).for_each(|program| program.stdin = None);
        self
    }

    /// Makes the relative paths of its toolchains, flags and input lead to `folder`, where they are found there.
    fn with_neighbours_in(mut self, folder: &Path) -> Self {
        let anchor =
            |name: &String| anchor_name(folder, &name.replace(Self::HERE, &folder.to_string_lossy()));
        self.toolchains = self.toolchains.iter().map(anchor).collect();
        let neighbour = |path: &Path| Some(resolved(folder, path)).filter(|path| path.exists());
        for program in self.programs() {
            program.rename_flag_paths(|path| Some(neighbour(path.as_ref())?.to_str()?.to_owned()));
            program.stdin = program.stdin.as_deref().and_then(neighbour).or(program.stdin.take());
        }
        self
    }

    fn beside(mut self, folder: &Path) -> Self {
        self.anchor_check(folder);
        for program in self.programs() {
            let anchor = |word: &str| word.replace(Self::HERE, &folder.to_string_lossy());
            program.args.iter_mut().chain(&mut program.cflags).for_each(|word| *word = anchor(word));
            program.stdin = program.stdin.as_ref().map(|file| anchor(&file.to_string_lossy()).into());
            let path = PathBuf::from(anchor(&program.path.to_string_lossy()));
            let is_file = path.components().count() > 1 || folder.join(&path).is_file();
            let is_file = is_file || path.extension().is_some_and(|extension| extension == "c");
            program.path = if is_file { folder.join(path) } else { path };
        }
        self
    }

    /// Writes a new case file, which finds the files that its program names from any working folder.
    /// It is written [without](Case::without) its secrets.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut secrets = Secrets::of_environment();
        secrets.add_case(self);
        let (path, mut case) = (path.as_ref(), self.without(&secrets)?);
        let folder = folder_of(path)?;
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        let working = std::env::current_dir().map_err(Error::io("find", ".".as_ref()))?;
        case.toolchains = case.toolchains.iter().map(|name| anchor_name(&working, name)).collect();
        for program in case.programs() {
            // Unlike arguments, flags are known to name folders too.
            program.rename_flag_paths(|path| {
                Some(resolved(&working, path.as_ref()))
                    .filter(|it| it.is_dir())
                    .map(|it| seen_from(&folder, &it))
            });
            rename_files(program, &working, |file| file.is_file().then(|| seen_from(&folder, file)));
        }
        case.rename_absolute_check_files(|file| file.is_file().then(|| seen_from(&folder, file)));
        let text = case.to_toml()?;
        let written =
            File::create_new(path).and_then(|mut file| std::io::Write::write_all(&mut file, text.as_bytes()));
        written.map_err(Error::io("create", path))
    }

    /// The cases in the configured folders, or else in the nearest `rankle-cases`, each with its file.
    /// Folders within these are not read, so a program's own TOML files can go there. A `rankle-cases` that was not
    /// named must belong to the user or to root, and so must its files.
    ///
    /// ```
    /// use rankle::prelude::*;
    ///
    /// let folder = tempfile::tempdir()?;
    /// let case = Case::new("mine::allreduce", workload::Collective::default()).ranks(4);
    /// case.save(folder.path().join("allreduce.toml"))?;
    ///
    /// let mut config = rankle::Config::default();
    /// config.cases = vec![folder.path().into()];
    /// assert_eq!(Case::load_all(&config)?, [(folder.path().join("allreduce.toml"), case)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn load_all(config: &Config) -> Result<Vec<(PathBuf, Self)>> {
        let working = std::env::current_dir().unwrap_or_default();
        let nearest = working.ancestors().map(|it| it.join(DEFAULT_FOLDER)).find(|it| it.is_dir());
        let nearest = nearest.filter(|_| config.cases.is_empty());
        let check = |path: &Path| match &nearest {
            Some(found) => {
                check_found(path, || format!("pass --cases {found:?}, or set RANKLE_CASES to that"))
            }
            None => Ok(()),
        };
        nearest.iter().try_for_each(|folder| check(folder))?;
        let mut files = Vec::new();
        for place in config.cases.iter().chain(&nearest) {
            if place.is_file() {
                files.push(place.clone());
                continue;
            }
            let entries = fs::read_dir(place).map_err(Error::io("read the cases in", place))?;
            let is_case =
                |name: String| name.ends_with(".toml") && !name.starts_with('.') && name != "rankle.toml";
            let entries =
                entries.flatten().filter(|it| is_case(it.file_name().to_string_lossy().to_lowercase()));
            files.extend(entries.map(|entry| entry.path()));
        }
        files.sort();
        files.dedup();
        let mut cases = BTreeMap::new();
        for file in files {
            check(&file)?;
            let case = Self::load(&file)?;
            if let Some((first, case)) = cases.insert(case.label(), (file.clone(), case)) {
                return Err(Error::Case(format!(
                    "{first:?} and {file:?} are both called {:?}",
                    case.label()
                )));
            }
        }
        Ok(cases.into_values().collect())
    }
}

fn folder_of(file: &Path) -> Result<PathBuf> {
    let mut path = rankle_toolchain::absolute(file).map_err(Error::io("find", file))?;
    path.pop();
    Ok(path)
}

/// `file` from `folder`, unless the two have nothing in common and so would not be moved together.
fn seen_from(folder: &Path, file: &Path) -> String {
    let mut ancestors = folder.ancestors().enumerate().filter(|(_, ancestor)| ancestor.parent().is_some());
    match ancestors.find_map(|(steps, ancestor)| Some((steps, file.strip_prefix(ancestor).ok()?))) {
        Some((steps, rest)) => format!("{}/{}{}", Case::HERE, "../".repeat(steps), rest.display()),
        None => file.display().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const GOOD: &str = r#"format = 1
name = "mine::x"
ranks = 3
faults = [
  "rank=0,call=MPI_Send,delay=1s",
  "rank=1,call=MPI_Recv,count=50",
]
patience = "2s"

[workload]
kind = "point_to_point"
count = 100

[expect]
outcomes = ["reported"]
rules = [{ rank = 1, log = "trunc" }]
"#;

    #[rstest]
    #[case("format = 1", "format = 2", "line 1: the case has format 2")]
    #[case("format = 1\n", "", "line 1: missing field `format`")]
    #[case("mine::x", "", "line 2: ")]
    #[case("ranks = 3", "ranks = 1", "line 3: ")]
    #[case("ranks = 3", "rank = 3", "line 3: unknown key \"rank\"; did you mean \"ranks\"?")]
    #[case("MPI_Recv", "MPI_Recieve", "line 6: ")]
    #[case("rank=1,call", "rank=7,call", "line 6: ")]
    #[case("\"2s\"", "\"0s\"", "line 8: ")]
    #[case("\"2s\"", "2s", "line 8: ")]
    #[case("point_to_point", "point_to_pint", "line 11: unknown value")]
    #[case("count = 100", "cont = 100", "line 12: unknown key \"cont\"; did you mean \"count\"?")]
    #[case("count = 100", "count = \"many\"", "line 12: ")]
    #[case("[\"reported\"]", "[]", "line 15: ")]
    #[case("\"reported\"", "\"reportd\"", "line 15: ")]
    #[case("\"trunc\"", "\"(\"", "line 16: ")]
    #[case("rank = 1, log", "rnk = 1, log", "line 16: a rule has one demand")]
    #[case("log =", "lgo =", "line 16: unknown value \"lgo\"; did you mean \"log\"?")]
    #[case(", log = \"trunc\"", "", "line 16: missing field in a rule")]
    #[case("rank = 1, log", "rank = 5, log", "line 16: ")]
    fn a_mistake_is_shown_with_its_line(#[case] good: &str, #[case] bad: &str, #[case] start: &str) {
        let error = Case::from_toml(&GOOD.replacen(good, bad, 1)).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }

    #[rstest]
    #[case("format = 1", "```toml\nformat = 1", "; leave out Markdown's fence")]
    #[case("ranks = 3", "ranks =\u{a0}3", "a no-break or invisible space, so type it anew")]
    #[case("\"2s\"", "“2s”", "curly quotes, and TOML needs straight ones")]
    #[case("ranks = 3", "ranks = \"3\"", "expected a whole number without quotes")]
    #[case("ranks = 3", "ranks = 1 # it’s\u{a0}few", "ranks, not 1")]
    fn a_paste_gets_advice(#[case] good: &str, #[case] bad: &str, #[case] end: &str) {
        let error = Case::from_toml(&GOOD.replacen(good, bad, 1)).unwrap_err().to_string();
        assert!(error.ends_with(end), "{error}");
    }

    #[test]
    fn rules_are_limited() {
        let with =
            |count: usize| GOOD.replace("{ rank = 1, log = \"trunc\" }", &"{ exit = 0 },".repeat(count));
        assert!(Case::from_toml(&with(MOST_RULES)).is_ok());
        let error = Case::from_toml(&with(MOST_RULES + 1)).unwrap_err().to_string();
        assert_eq!(
            error,
            "line 16: a case has at most 1000 rules and patterns in all, and this one has 1001"
        );
    }

    #[test]
    fn a_file_from_windows_is_the_same_case() {
        let text = GOOD.replace("\"trunc\"", "'''one\ntwo'''");
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(Case::from_toml(&saved).unwrap(), Case::from_toml(&text).unwrap());
    }
}
