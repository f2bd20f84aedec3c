//! Saves text as people and their tools do.

use std::io::Write;

/// The same text, saved in each way that must not change what it says.
pub fn saved_forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = text.replace('\n', "\r\n");
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let mut coloured: String = text.lines().map(|line| format!("\x1b[1;32m{line}\x1b[0m\n")).collect();
    for word in ["ERROR", "stats", "APP", "module_id", "OK", "EI000", "PID"] {
        coloured = coloured.replace(word, &format!("\x1b[01;31m\x1b[K{word}\x1b[m\x1b[K"));
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    vec![
        ("plain", text.into()),
        ("no last line break", text.trim_end().into()),
        ("CRLF", windows.clone().into()),
        ("CR", text.replace('\n', "\r").into()),
        ("byte-order mark", format!("\u{feff}{text}").into()),
        ("UTF-16 LE", utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes)),
        ("UTF-16 BE", utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("colour in UTF-16", utf16(&format!("\u{feff}{coloured}"), u16::to_le_bytes)),
        ("colour", coloured.into()),
        ("gzip", gzip.finish().unwrap()),
        ("zstd", zstd::encode_all(text.as_bytes(), 1).unwrap()),
    ]
}
