//! Puts the files of a user's program into a bundle, and explains each one that is left out.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rankle::privacy::{Anonymizer, Author, Mask};
use rankle::workload::{Program, Workload};
use rankle::{Case, Control, Record, SourceFile};

use crate::SOURCES;
use crate::archive::{Collection, stays_inside};
use crate::gather::Privacy;

/// Which of a program's files a bundle has, and which it lacks.
#[derive(Default)]
pub struct ProgramFiles {
    /// The program's working folder, relative to its sources.
    pub working_folder: PathBuf,
    /// The files that the summary may quote, with the program first.
    pub quotable: Vec<PathBuf>,
    pub left_out: Vec<String>,
    /// Whether `left_out` includes a file that the program needs.
    pub lacks_input: bool,
}

impl ProgramFiles {
    /// Adds the program's files from `record`, and the `added` ones, to `files`. The paths in `case`, the bundle's
    /// copy of the case, are rewritten to point to them.
    pub fn add(
        files: &mut Collection,
        record: &Record,
        case: &mut Case,
        added: &[PathBuf],
        privacy: &Privacy,
    ) -> Result<Self> {
        let (Some(mut sources), Workload::Program(original), Workload::Program(stored)) =
            (record.sources(), &record.case.workload, &mut case.workload)
        else {
            return Ok(Self::default());
        };
        sources.withhold_private(original, &privacy.secrets);
        let mut left_out = Vec::new();
        let mut wanted = added_files(added, &mut left_out)?;
        for file in sources.files.iter().filter(|file| !wanted.contains_key(&file.path)).collect::<Vec<_>>() {
            match content_of(file, record, privacy) {
                Ok(content) => drop(wanted.insert(file.path.clone(), content.to_owned())),
                Err(why) => {
                    let is_program = sources.own_file(original) == Some(file);
                    let what = if is_program { "the program itself," } else { "the file" };
                    left_out.push(format!("{what} {}, which {why}; --add includes it", file.path.display()))
                }
            }
        }
        let real = BTreeSet::from_iter(wanted.keys().flat_map(|path| path.canonicalize()));
        let inputs = sources.inputs.iter().map(|file| &*file.path).filter(|path| !real.contains(*path));
        left_out.extend(listed(inputs));
        let lacks_input = !left_out.is_empty();
        let is_added = |folder: &&PathBuf| {
            added.iter().any(|it| rankle_toolchain::absolute(it).is_ok_and(|it| folder.starts_with(it)))
        };
        let folders = sources.folders.iter().filter(|folder| !is_added(folder));
        left_out.extend(folders.map(|folder| format!("the folder {}; --add includes it", folder.display())));

        let layout = Layout::of(&sources.working_folder, &wanted, record, privacy)?;
        let mut names = BTreeMap::new();
        for (path, content) in &wanted {
            let (name, mut file) = (Path::new(SOURCES).join(layout.name(path)), files.read(content)?);
            ensure!(stays_inside(&name), "the record names a file by the path {path:?}");
            if let Some(Cow::Owned(blanked)) =
                privacy.anonymizer.as_ref().map(|it| it.in_program(&file.bytes))
            {
                left_out
                    .push(format!("the sender's paths in {}, which are overwritten with x", path.display()));
                file.bytes = blanked;
            }
            files.insert(name.clone(), file)?;
            names.insert(path.clone(), name);
        }

        let in_bundle = |name: &Path| format!("{}/{}", Case::HERE, name.display());
        let lead_into_bundle = |original: &Program| {
            let mut renamed = original.clone();
            sources.rename(&mut renamed, |path| match names.get(path) {
                Some(name) => Some(in_bundle(name)),
                None if sources.folders.iter().filter(is_added).any(|it| it == path) => {
                    Some(in_bundle(&Path::new(SOURCES).join(layout.name(path))))
                }
                None => sources.files.iter().any(|it| it.path == path).then(|| path.display().to_string()),
            });
            if renamed.path == original.path && original.path.components().count() > 1 {
                renamed.path = sources.working_folder.join(&original.path);
            }
            // A path into the bundle is not masked, or it would no longer name its file.
            let fit =
                |word: &str| if word.contains(Case::HERE) { word.to_owned() } else { privacy.mask(word) };
            renamed.path = fit(&renamed.path.to_string_lossy()).into();
            renamed.args.iter_mut().chain(&mut renamed.cflags).for_each(|word| *word = fit(word));
            renamed.stdin = renamed.stdin.map(|file| fit(&file.to_string_lossy()).into());
            renamed
        };
        *stored = lead_into_bundle(original);
        let changed = stored.args.iter().chain(&stored.cflags).filter(|word| Anonymizer::has_changed(word));
        left_out.extend(changed.map(|word| format!("the sender's name or folder in the argument {word}")));
        // A control often runs the same files with other arguments.
        if let (Control::Twin(original), Control::Twin(stored)) = (&record.case.control, &mut case.control)
            && let Some(Workload::Program(original)) = original.workload.as_deref()
        {
            stored.workload = Some(Box::new(lead_into_bundle(original).into()));
        }

        // Rewrite the check's paths before masking it, since they may contain private names.
        case.check.clone_from(&record.case.check);
        case.rename_check_files(&sources.working_folder, |path| names.get(path).map(|name| in_bundle(name)));
        case.check = case.check.as_ref().map(|command| privacy.mask(command));
        let is_changed = case.check.as_ref().is_some_and(|command| Anonymizer::has_changed(command));
        left_out.extend(is_changed.then(|| "the sender's name or folder in the check".into()));

        let quotable = sources.files.iter().filter(|file| file.withheld.is_none());
        let quotable = quotable.filter_map(|file| names.get(&file.path)).cloned().collect();
        let is_inside = sources.working_folder.starts_with(&layout.root);
        let working_folder =
            is_inside.then(|| layout.name(&sources.working_folder)).filter(|it| stays_inside(it));
        Ok(Self { working_folder: working_folder.unwrap_or_default(), quotable, left_out, lacks_input })
    }
}

/// Describes the `inputs` that are left out. Many files in one folder share a line.
fn listed<'a>(inputs: impl Iterator<Item = &'a Path>) -> Vec<String> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    inputs.for_each(|file| folders.entry(file.parent().unwrap_or(file)).or_default().push(file));
    let names = folders.into_iter().flat_map(|(folder, files)| match files.len() {
        ..=10 => files.iter().map(|file| format!("the file {}", file.display())).collect(),
        count => vec![format!("the folder {} with {count} files", folder.display())],
    });
    names.map(|name| format!("{name}, which the program read; --add includes it")).collect()
}

/// Maps the path of each added file to its real path. Within a folder, hidden files and links that lead out of it are
/// listed in `left_out` instead.
fn added_files(added: &[PathBuf], left_out: &mut Vec<String>) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let (mut files, mut passed_over) = (BTreeMap::new(), Vec::new());
    for named in added {
        let path = rankle_toolchain::absolute(named).with_context(|| format!("cannot find {named:?}"))?;
        let real = path.canonicalize().with_context(|| format!("cannot read {named:?}"))?;
        let is_wanted = |it: &walkdir::DirEntry| {
            let is_hidden = it.file_name().as_encoded_bytes().starts_with(b".");
            let is_inside = it.path().canonicalize().is_ok_and(|it| it.starts_with(&real));
            let is_wanted = it.depth() == 0
                || !is_hidden && is_inside && (it.file_type().is_dir() || it.path().is_file());
            passed_over.extend((!is_wanted).then(|| it.path().to_owned()));
            is_wanted
        };
        for entry in walkdir::WalkDir::new(&path).into_iter().filter_entry(is_wanted) {
            let entry =
                entry.map_err(std::io::Error::from).with_context(|| format!("cannot read {named:?}"))?;
            if !entry.path().is_dir() {
                files.insert(entry.path().to_owned(), entry.into_path());
            }
        }
    }
    let lacking = passed_over.iter().filter(|path| !files.keys().any(|file| file.starts_with(path)));
    left_out.extend(
        lacking.map(|it| format!("{}, which is hidden or a link; --add includes it by name", it.display())),
    );
    Ok(files)
}

/// Returns the path from which to read `file`, or the reason why it is left out.
fn content_of<'a>(file: &'a SourceFile, record: &Record, privacy: &Privacy) -> Result<&'a Path, &'a str> {
    let now = file
        .path
        .metadata()
        .ok()
        .filter(|now| now.len() == file.bytes && now.modified().ok() == file.modified);
    match (&file.withheld, &file.copy, now) {
        (Some(why), ..) if privacy.anonymizer.is_some() => Err(why),
        (_, Some(copy), _) => Ok(copy),
        _ if file.bytes > SourceFile::LARGEST => Err("has more than 64 MiB"),
        // Somebody else's record could name any of this user's files.
        (.., Some(now)) if !record.is_own() && now.permissions().mode() & 0o004 == 0 => Err("is private"),
        (.., Some(_)) => Ok(&file.path),
        (.., None) => Err("has changed or gone since the run"),
    }
}

/// Maps paths on the machine to paths in a bundle, keeping the files' relative positions.
struct Layout {
    root: PathBuf,
    /// The folders under the root whose paths reveal the user, each with its replacement name.
    renamed: Vec<(PathBuf, &'static str)>,
}

impl Layout {
    fn of(
        working: &Path,
        files: &BTreeMap<PathBuf, PathBuf>,
        record: &Record,
        privacy: &Privacy,
    ) -> Result<Self> {
        let holds_all =
            |folder: &&Path| files.keys().all(|path| path.parent().is_some_and(|it| it.starts_with(folder)));
        let mut roots = [working].into_iter().chain(files.keys().take(1).flat_map(|it| it.ancestors()));
        let root = roots.find(holds_all).context("the record names a file by a relative path")?.to_owned();
        let homes = record.author.iter().cloned().chain([Author::here()]).flat_map(|author| author.homes);
        // If the root is `/`, the path to the working folder would be revealed in full, so rename that folder.
        let whole = root.parent().is_none().then(|| (working.to_owned(), "work"));
        let mut renamed = Vec::from_iter(homes.map(|home| (home, "home")).chain(whole));
        // A site's scratch folders are named after their users too.
        let is_named = |it: &&Path| {
            it.file_name().is_some_and(|name| Anonymizer::has_changed(&privacy.mask(&name.to_string_lossy())))
        };
        let above = BTreeSet::from_iter(files.keys().flat_map(|path| path.ancestors().skip(1)));
        let named = above
            .into_iter()
            .filter(|folder| *folder == working || !folder.starts_with(working))
            .filter(is_named);
        renamed.extend(named.map(|folder| (folder.to_owned(), "user")));
        renamed.retain(|(folder, _)| {
            privacy.anonymizer.is_some() && folder.starts_with(&root) && *folder != root
        });
        Ok(Self { root, renamed })
    }

    fn name(&self, path: &Path) -> PathBuf {
        let renamed = self
            .renamed
            .iter()
            .find_map(|(folder, name)| Some(Path::new(name).join(path.strip_prefix(folder).ok()?)));
        renamed
            .unwrap_or_else(|| path.strip_prefix(&self.root).unwrap_or(path).to_owned())
            .components()
            .collect()
    }
}
