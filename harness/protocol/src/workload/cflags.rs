//! Finds the compiler flags that name files.

use super::Program;

/// The options whose value is a path, in the same word or in the next.
const PATH_OPTIONS: [&str; 9] =
    ["-I", "-L", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-Wl,-rpath,", "-Wl,-rpath="];
/// Those that take the next word as a value which is no path.
const OTHER_OPTIONS: [&str; 8] = ["-D", "-U", "-l", "-x", "-u", "-z", "--param", "-Xlinker"];

/// A file or folder that [`Program::cflags`] names.
pub struct FlagPath<'a> {
    /// The place of its word among them.
    pub place: usize,
    /// The option that it is the value of. Empty for a further source, object or library.
    pub option: &'static str,
    /// As it is written.
    pub path: &'a str,
}

#[doc(hidden)]
impl Program {
    /// The files and folders that its flags name.
    pub fn flag_paths(&self) -> impl Iterator<Item = FlagPath<'_>> {
        self.cflags.iter().enumerate().filter_map(|(place, word)| {
            let before = self.cflags[..place].last().map_or("", String::as_str);
            let attached = |option: &'static str| Some((option, word.strip_prefix(option)?));
            let (option, path) = match PATH_OPTIONS.into_iter().find(|option| *option == before) {
                Some(option) => (option, word.as_str()),
                None if OTHER_OPTIONS.contains(&before) => return None,
                None if word.starts_with('-') => PATH_OPTIONS.into_iter().find_map(attached)?,
                None => ("", word.as_str()),
            };
            // The loader expands `$ORIGIN`.
            (!path.is_empty() && !path.starts_with('$')).then_some(FlagPath { place, option, path })
        })
    }

    /// The values of `-l` among its flags.
    pub fn flag_libraries(&self) -> impl Iterator<Item = &str> {
        self.cflags.iter().enumerate().filter_map(|(place, word)| match word.strip_prefix("-l")? {
            "" => self.cflags.get(place + 1).map(String::as_str),
            name => Some(name),
        })
    }

    /// Gives each path in its flags the name that `rename` has for it.
    pub fn rename_flag_paths(&mut self, mut rename: impl FnMut(&str) -> Option<String>) {
        let renamed = self.flag_paths().filter_map(|FlagPath { place, path, .. }| {
            Some((place, format!("{}{}", self.cflags[place].strip_suffix(path)?, rename(path)?)))
        });
        for (place, word) in Vec::from_iter(renamed) {
            self.cflags[place] = word;
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("-O2 -Iinc -I inc grid.c", "-O2 -I/app/inc -I /app/inc /app/grid.c")]
    #[case("-Llib -lgrid -l grid -D N", "-L/app/lib -lgrid -l grid -D N")]
    #[case("-include a.h -Wl,-rpath,lib", "-include /app/a.h -Wl,-rpath,/app/lib")]
    #[case("-Wl,-rpath,$ORIGIN", "-Wl,-rpath,$ORIGIN")]
    fn only_the_paths_among_flags_are_renamed(#[case] flags: &str, #[case] renamed: &str) {
        let mut program = Program::new("a.c").cflags(flags.split(' '));
        program.rename_flag_paths(|path| Some(format!("/app/{path}")));
        assert_eq!(program.cflags.join(" "), renamed);
    }
}
