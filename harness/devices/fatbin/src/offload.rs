//! HIP's fat binaries: the offload bundles of clang, plain or compressed.
//!
//! Everything here reads forwards only, so that a compressed bundle is never in memory as a whole.

use std::io::{self, Read};

use crate::integer;

/// The first bytes of a plain bundle.
pub const PLAIN: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The first bytes of a compressed bundle.
pub const COMPRESSED: &[u8; 4] = b"CCOB";
/// What errors call a bundle.
pub const WHAT: &str = "a HIP bundle";

const MAX_ENTRIES: u64 = 1024;
const MAX_ID_BYTES: u64 = 1024;
const MAX_BUNDLE_BYTES: u64 = 16 << 30;

/// Why a bundle cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its bytes have ended early, or could not be had.
    #[error("{WHAT} cannot be read: {0}")]
    Read(#[from] io::Error),
    /// It contradicts itself.
    #[error("{0}")]
    Damaged(String),
    /// It uses a feature that this reader does not know.
    #[error("unsupported {0}")]
    Unsupported(String),
    /// It passes one of the limits that bound memory use.
    #[error("there are more than {limit} {what}")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The most that is accepted.
        limit: u64,
    },
}

/// How a bundle is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One zlib stream.
    Zlib,
    /// One Zstandard frame.
    Zstd,
}

/// The header of a compressed bundle. The stream that follows it unpacks to a plain bundle.
#[derive(Clone, Copy, Debug)]
pub struct Compressed {
    /// The format of the stream.
    pub method: Method,
    /// The size of the stream. The first version does not give it.
    pub packed_bytes: Option<u64>,
    /// The size of the plain bundle.
    pub unpacked_bytes: u64,
    /// The start of the plain bundle's MD5 sum.
    pub hash: u64,
}

impl Compressed {
    /// Reads the header from the start of a `bundle`.
    pub fn read(bundle: &mut impl Read) -> Result<Self, Error> {
        let [_magic, version, method] = fields(bundle, [4, 2, 2])?;
        let (total_width, unpacked_width) = match version {
            1 => (0, 4),
            2 => (4, 4),
            3 => (8, 8),
            other => return Err(Error::Unsupported(format!("HIP bundle version {other}"))),
        };
        let [total_bytes, unpacked_bytes, hash] = fields(bundle, [total_width, unpacked_width, 8])?;
        within(unpacked_bytes, MAX_BUNDLE_BYTES, "bytes in one HIP bundle")?;
        let method = match method {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => return Err(Error::Unsupported(format!("HIP compression {other}"))),
        };
        let header_bytes = (8 + total_width + unpacked_width + 8) as u64;
        let packed_bytes = (total_width > 0).then_some(total_bytes.saturating_sub(header_bytes));
        Ok(Self { method, packed_bytes, unpacked_bytes, hash })
    }
}

/// The code for one target.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Where it begins in the plain bundle.
    pub offset: u64,
    /// Its size.
    pub size: u64,
    /// Its kind and target, as in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: String,
}

/// Reads the entries that hold anything, in the order of their contents, which do not overlap.
pub fn read_index(bundle: &mut impl Read) -> Result<Vec<Entry>, Error> {
    let mut header = [0; PLAIN.len() + 8];
    bundle.read_exact(&mut header)?;
    let count = header.strip_prefix(PLAIN).map(integer);
    let count = count.ok_or_else(|| Error::Damaged(format!("{WHAT} lacks its magic string")))?;
    within(count, MAX_ENTRIES, "entries in one HIP bundle")?;
    let (mut entries, mut end) = (Vec::new(), header.len() as u64);
    for _ in 0..count {
        let [offset, size, id_bytes] = fields(bundle, [8; 3])?;
        within(id_bytes, MAX_ID_BYTES, "bytes in a target's name")?;
        let mut id = vec![0; id_bytes as usize];
        bundle.read_exact(&mut id)?;
        end += 3 * 8 + id_bytes;
        if size > 0 {
            entries.push(Entry { offset, size, id: String::from_utf8_lossy(&id).into() });
        }
    }
    entries.sort_by_key(|entry| entry.offset);
    for entry in &entries {
        if entry.offset < end {
            return Err(Error::Damaged(format!("the entries of {WHAT} overlap")));
        }
        end = entry.offset.saturating_add(entry.size);
    }
    Ok(entries)
}

/// Reads integers of these widths in bytes.
fn fields<const COUNT: usize>(input: &mut impl Read, widths: [usize; COUNT]) -> io::Result<[u64; COUNT]> {
    let mut fields = [[0; 8]; COUNT];
    fields.iter_mut().zip(widths).try_for_each(|(field, width)| input.read_exact(&mut field[..width]))?;
    Ok(fields.map(u64::from_le_bytes))
}

fn within(count: u64, limit: u64, what: &'static str) -> Result<(), Error> {
    if count > limit { Err(Error::TooLarge { what, limit }) } else { Ok(()) }
}
