//! A case as TOML, and folders of such files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rankle_text::output::printable;
use rankle_toolchain::toml_file::Mistake;
use rankle_toolchain::trust::check_found;
use rankle_toolchain::{anchor_name, names_folder};

use super::parse::parse;
use super::{Bug, Bundled, rename_files, resolved};
use crate::privacy::Secrets;
use crate::workload::{Program, Workload};
use crate::{Case, Config, Control, Error, Result, Stack};

const LARGEST: usize = 1 << 20;
const TOO_LARGE: &str = "a case file has at most 1 MiB";
const DEFAULT_FOLDER: &str = "rankle-cases";

impl Case {
    /// The placeholder for the case file's folder, in the program's path, arguments, flags and input.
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
        Self::from_text(text, None, &[]).map(Self::migrated)
    }

    fn from_text(text: &str, folder: Option<&Path>, stacks: &[Stack]) -> Result<Self> {
        if text.len() > LARGEST {
            return Err(Error::Case(TOO_LARGE.into()));
        }
        // The parser would keep the carriage returns inside a string of several lines.
        let text = &text.replace("\r\n", "\n");
        parse(text, folder, stacks).map_err(|mistake| Error::Case(printable(&mistake.to_string())))
    }

    /// Writes what [`Case::from_toml`] reads.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|error| Error::Case(format!("cannot write {}: {error}", self.label())))
    }

    /// Reads a case file, or a [bug file](Case::from_bug_file) with no variants. Its program is looked for beside it,
    /// and then on `PATH`. One that lies in an unpacked bundle [is confined](Case::is_confined).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, &[])
    }

    /// Like [`Case::load`], and adds `stacks`. The case can use their calls without naming them.
    pub fn load_with(path: impl AsRef<Path>, stacks: &[Stack]) -> Result<Self> {
        let path = path.as_ref();
        <[Self; 1]>::try_from(Self::load_each(path, stacks)?).map(|[case]| case).map_err(|variants| {
            let labels = printable(&Vec::from_iter(variants.iter().map(Self::label)).join(", "));
            Error::Case(format!("{path:?} has several cases; add it with --cases, and name one of {labels}"))
        })
    }

    /// All the cases in one file.
    fn load_each(path: &Path, stacks: &[Stack]) -> Result<Vec<Self>> {
        let in_file = |problem: String| Error::Format { path: path.into(), problem };
        let bytes = start_of(path)?;
        if bytes.len() > LARGEST {
            return Err(in_file(TOO_LARGE.into()));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            in_file(Mistake::at(&bytes, error.valid_up_to(), "save this file as UTF-8").to_string())
        })?;
        let folder = folder_of(path)?;
        let bundled = Bundled::around(&folder.join(path.file_name().unwrap_or_default()));
        // An untrusted case must not make us read the user's files.
        let readable = bundled.is_none().then_some(&*folder);
        let cases = match Bug::may_be_in(path) {
            true => Self::from_users_bug_file(path, text, readable, stacks)?,
            false => {
                vec![Self::from_text(text, readable, stacks).map_err(|error| in_file(error.to_string()))?]
            }
        };
        Ok(cases.into_iter().map(|case| case.read_from(&folder, bundled.clone()).migrated()).collect())
    }

    /// Makes its paths lead from the `folder` of its file, and confines it if that lies in a bundle.
    fn read_from(self, folder: &Path, bundled: Option<Bundled>) -> Self {
        let Some(bundled) = bundled else {
            return self.beside(folder).with_neighbours_in(folder).within_its_bundle();
        };
        let case = self.without_users_resources();
        let here = folder.canonicalize().ok().filter(|it| it.starts_with(&bundled.folder));
        Self { bundled: Some(bundled.clone()), ..case.beside(&here.unwrap_or(bundled.folder)) }
    }

    /// Every environment variable that the case sets, on any stack.
    pub fn all_env(&self) -> impl Iterator<Item = (&String, &String)> {
        self.env.iter().chain(self.env_on.iter().flat_map(|it| &it.env))
    }

    /// The case's program, and that of its control.
    fn programs(&mut self) -> impl Iterator<Item = &mut Program> {
        let twin =
            if let Control::Twin(twin) = &mut self.control { twin.workload.as_deref_mut() } else { None };
        twin.into_iter().chain([&mut self.workload]).filter_map(|workload| match workload {
            Workload::Program(program) => Some(program),
            _ => None,
        })
    }

    /// Removes what an untrusted case may not choose: a toolchain folder, whose programs rankle would run, and the
    /// user's standard input.
    fn without_users_resources(mut self) -> Self {
        self.toolchains.retain(|name| !names_folder(name));
        self.programs().filter(|program| program.has_own_stdin()).for_each(|program| program.stdin = None);
        self
    }

    /// Resolves the relative paths of the toolchains, flags and input against `folder`, if they exist there.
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
        let carried = Vec::from_iter(self.files.keys().map(PathBuf::from));
        self.anchor_check(folder);
        let anchor = |word: &str| word.replace(Self::HERE, &folder.to_string_lossy());
        self.wrap.0.iter_mut().for_each(|word| *word = anchor(word));
        for program in self.programs() {
            program.args.iter_mut().chain(&mut program.cflags).for_each(|word| *word = anchor(word));
            program.stdin = program.stdin.as_ref().map(|file| anchor(&file.to_string_lossy()).into());
            let path = PathBuf::from(anchor(&program.path.to_string_lossy()));
            let is_file = path.components().count() > 1 || folder.join(&path).is_file();
            let is_file = is_file || path.extension().is_some_and(|extension| extension == "c");
            program.path = if is_file && !carried.contains(&path) { folder.join(path) } else { path };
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
        case.rename_wrapper_files(&working, |file| Some(seen_from(&folder, file)));
        let text = case.to_toml()?;
        let written =
            File::create_new(path).and_then(|mut file| std::io::Write::write_all(&mut file, text.as_bytes()));
        written.map_err(Error::io("create", path))
    }

    /// The cases of the case files and bug files in the configured folders, or else in the nearest `rankle-cases`, each with its file.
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
            files.extend(entries.flatten().map(|entry| entry.path()).filter(|file| has_cases(file)));
        }
        files.sort();
        files.dedup();
        let mut cases = BTreeMap::new();
        for file in files {
            check(&file)?;
            for case in Self::load_each(&file, &config.stacks)? {
                if let Some((first, case)) = cases.insert(case.label(), (file.clone(), case)) {
                    return Err(Error::Case(format!(
                        "{first:?} and {file:?} are both called {:?}",
                        case.label()
                    )));
                }
            }
        }
        Ok(cases.into_values().collect())
    }
}

/// Whether `file`, which was found in a folder of cases, is a case file or a bug file.
fn has_cases(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_bug_file = || {
        Bug::may_be_in(file)
            && file.is_file()
            && start_of(file).is_ok_and(|it| Bug::has_header(file, &String::from_utf8_lossy(&it)))
    };
    let is_other_toml =
        ["rankle.toml", "stack.toml"].contains(&name.as_str()) || name.ends_with(".stack.toml");
    !name.starts_with('.') && !is_other_toml && (name.ends_with(".toml") || is_bug_file())
}

/// The content of `file`, up to one byte more than a case file may have.
fn start_of(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(Error::io("read", file))
}

fn folder_of(file: &Path) -> Result<PathBuf> {
    let mut path = rankle_toolchain::absolute(file).map_err(Error::io("find", file))?;
    path.pop();
    Ok(path)
}

/// Writes `file` relative to `folder`, unless they share no parent folder and so would not be moved together.
fn seen_from(folder: &Path, file: &Path) -> String {
    let mut ancestors = folder.ancestors().enumerate().filter(|(_, ancestor)| ancestor.parent().is_some());
    match ancestors.find_map(|(steps, ancestor)| Some((steps, file.strip_prefix(ancestor).ok()?))) {
        Some((steps, rest)) => format!("{}/{}{}", Case::HERE, "../".repeat(steps), rest.display()),
        None => file.display().to_string(),
    }
}
