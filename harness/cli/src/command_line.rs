//! The command line that started this process.

/// Returns the command line of this process, for running it again.
pub fn typed() -> Vec<String> {
    let typed = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut words = Vec::from_iter(["rankle".to_owned()].into_iter().chain(typed));
    // Drop `--save`: the file exists by now, so saving again would be refused.
    let mut options = words.iter().take_while(|word| *word != "--");
    if let Some(place) = options.position(|word| word == "--save" || word.starts_with("--save=")) {
        let end = place + if words[place] == "--save" { 2 } else { 1 };
        words.drain(place..end.min(words.len()));
    }
    words
}
