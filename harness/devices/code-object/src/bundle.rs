//! Picking the virtual GPU's code object from a bundle.

use std::io::{self, Read, Write};

use rankle_fatbin::offload::{self, Compressed, Entry, Method};
use ruzstd::decoding::StreamingDecoder;

use crate::{Error, Image, Result, cache, elf};

/// A smaller bundle is unpacked in a few milliseconds, and is not worth a file.
const LEAST_CACHED_BYTES: u64 = 4 << 20;

/// The largest window that the `zstd` program can be told to write.
const MOST_WINDOW_BYTES: u64 = 2 << 30;

/// How much is unpacked at a time.
const COPY_BYTES: usize = 128 << 10;

impl Image {
    /// Returns the code object for gfx90a in this bundle, or the image itself if it is a code object.
    ///
    /// That of a large compressed bundle is unpacked only once, and then comes from a [file](Image::file) of its own.
    pub fn for_gfx90a(self) -> Result<Self> {
        let mut magic = [0; 4];
        self.read_at(0, &mut magic)?;
        if magic == elf::MAGIC {
            return Ok(self);
        }
        if magic != *offload::COMPRESSED {
            let entry = choose(&mut self.reader())?;
            return Ok(self.skip(entry.offset));
        }
        let header = Compressed::read(&mut self.reader())?;
        if header.unpacked_bytes < LEAST_CACHED_BYTES {
            let mut bytes = Vec::new();
            return self.unpack(&mut bytes).map(|()| bytes.into());
        }
        cache::file(&header, |file| self.unpack(file)).map(Self::from)
    }

    /// Writes the code object of a compressed bundle.
    fn unpack(&self, output: &mut dyn Write) -> Result<()> {
        let mut packed = self.reader();
        let header = Compressed::read(&mut packed)?;
        if header.method != Method::Zstd {
            return Err(Error::Unsupported("bundles that are compressed with zlib".into()));
        }
        let decoder = StreamingDecoder::new_with_max_window_size(packed, MOST_WINDOW_BYTES);
        let mut plain = decoder.map_err(io::Error::other)?.take(header.unpacked_bytes);
        let entry = choose(&mut plain)?;
        let index_bytes = header.unpacked_bytes - plain.limit();
        copy(&mut plain, entry.offset - index_bytes, &mut io::sink())?;
        Ok(copy(&mut plain, entry.size, output)?)
    }
}

fn copy(input: &mut impl Read, bytes: u64, output: &mut dyn Write) -> io::Result<()> {
    let mut input = io::BufReader::with_capacity(COPY_BYTES, input.take(bytes));
    if io::copy(&mut input, output)? == bytes { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn choose(bundle: &mut impl Read) -> Result<Entry> {
    let mut entries = offload::read_index(bundle)?;
    entries.retain(|entry| !entry.id.starts_with("host-"));
    let fits = |entry: &&Entry| {
        let mut parts = target(entry).split(':');
        parts.next() == Some("gfx90a") && parts.all(|feature| matches!(feature, "sramecc+" | "xnack-"))
    };
    entries.iter().find(fits).cloned().ok_or_else(|| {
        let targets = Vec::from_iter(entries.iter().map(target)).join(", ");
        Error::OtherTarget(if targets.is_empty() { "no GPU".into() } else { targets })
    })
}

/// The processor and its features, as in `gfx90a:xnack-`.
fn target(entry: &Entry) -> &str {
    entry.id.split_once("amdhsa-").map_or(&entry.id, |(_, target)| target.trim_start_matches('-'))
}
