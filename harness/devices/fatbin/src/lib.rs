//! CUDA fat binaries: containers of cubins and PTX. HIP's are in [`offload`]. No size that one claims is trusted.

#![warn(missing_docs)]

pub mod offload;

/// The first bytes of a container.
pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();

/// How many bytes [`container_size`] needs.
pub const CONTAINER_HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 64;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_EXACT_TARGET: u64 = 0x10_0000;
const FLAG_FAMILY_TARGET: u64 = 0x20_0000;

/// No LZ4 block unpacks to more than this many times its size.
const LZ4_MAX_RATIO: u64 = 255;

/// What is wrong with a fat binary.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Damaged(pub String);

type Result<T> = std::result::Result<T, Damaged>;

/// The size that the container with this header claims, header included.
pub fn container_size(header: &[u8; CONTAINER_HEADER_BYTES]) -> u64 {
    integer(&header[6..8]).saturating_add(integer(&header[8..]))
}

/// Splits the next container off `section`, and returns the bytes of its entries, for [`Entry::take`].
pub fn take_container<'a>(section: &mut &'a [u8]) -> Result<&'a [u8]> {
    const WHAT: &str = "a CUDA container";
    let fixed = section.get(..CONTAINER_HEADER_BYTES).ok_or_else(|| ends_early(WHAT))?;
    if fixed[..4] != MAGIC {
        return Err(Damaged(format!("{WHAT} lacks its magic number")));
    }
    take_header(section, integer(&fixed[6..8]), fixed.len(), WHAT)?;
    take(section, integer(&fixed[8..]), WHAT)
}

/// The code in an [`Entry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// PTX text.
    Ptx,
    /// Machine code, in an ELF image.
    Cubin,
}

/// The bytes of an [`Entry`] as they are stored. Compressed ones come with the size that they claim to unpack to.
#[derive(Clone, Copy, Debug)]
pub enum Payload<'a> {
    /// They are not compressed.
    Plain(&'a [u8]),
    /// They are one LZ4 block, for [`unpack_lz4`].
    Lz4(&'a [u8], u64),
    /// They are one Zstandard frame.
    Zstd(&'a [u8], u64),
}

/// One translation unit's code for one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Splits the next entry off a container's `entries`.
    pub fn take(entries: &mut &'a [u8]) -> Result<Self> {
        const WHAT: &str = "an entry of a CUDA container";
        let fixed = entries.get(..ENTRY_HEADER_BYTES).ok_or_else(|| ends_early(WHAT))?;
        let header = take_header(entries, integer(&fixed[4..8]), fixed.len(), WHAT)?;
        Ok(Self { header, payload: take(entries, integer(&fixed[8..16]), WHAT)? })
    }

    /// Its kind. Other kinds, such as the input of link-time optimisation, never reach a device.
    pub fn kind(&self) -> Option<Kind> {
        match integer(&self.header[..2]) {
            1 => Some(Kind::Ptx),
            2 => Some(Kind::Cubin),
            _ => None,
        }
    }

    /// Its architecture: 90 for `sm_90`.
    pub fn architecture(&self) -> u32 {
        integer(&self.header[28..32]) as u32
    }

    /// Whether it is for that architecture alone, as `sm_90a` is.
    pub fn is_for_exact_target(&self) -> bool {
        self.has_flag(FLAG_EXACT_TARGET)
    }

    /// Whether it is for that architecture's family, as `sm_100f` is.
    pub fn is_for_family(&self) -> bool {
        self.has_flag(FLAG_FAMILY_TARGET)
    }

    /// The file name of what cuobjdump calls the identifier. A device link has a list of them.
    pub fn source(&self) -> Option<String> {
        let (start, length) =
            (integer(&self.header[32..36]) as usize, integer(&self.header[36..40]) as usize);
        let text = String::from_utf8_lossy(self.header.get(start..)?.get(..length.min(4096))?);
        let paths: Vec<_> = text.trim_end_matches('\0').split_whitespace().collect();
        let name = paths.first()?.rsplit('/').next()?;
        Some(if paths.len() > 1 { format!("{name} and others") } else { name.to_owned() })
    }

    /// Its bytes. `what` names the entry in an error.
    pub fn payload(&self, what: &str) -> Result<Payload<'a>> {
        let (packed, unpacked) = (integer(&self.header[16..20]), integer(&self.header[56..64]));
        let stored = || take(&mut { self.payload }, packed, what);
        Ok(if self.has_flag(FLAG_ZSTD) {
            Payload::Zstd(stored()?, unpacked)
        } else if self.has_flag(FLAG_LZ4) {
            Payload::Lz4(stored()?, unpacked)
        } else {
            Payload::Plain(self.payload)
        })
    }

    fn has_flag(&self, flag: u64) -> bool {
        integer(&self.header[40..48]) & flag != 0
    }
}

/// Unpacks a block of `size` bytes into the start of `buffer`, which is replaced only if it is too small.
pub fn unpack_lz4<'b>(block: &[u8], size: u64, buffer: &'b mut Vec<u8>, what: &str) -> Result<&'b [u8]> {
    let room = size.min(block.len() as u64 * LZ4_MAX_RATIO) as usize;
    if buffer.len() < room {
        *buffer = vec![0; room];
    }
    match lz4_flex::block::decompress_into(block, &mut buffer[..room]) {
        Ok(unpacked) if unpacked as u64 == size => Ok(&buffer[..unpacked]),
        Ok(_) => Err(ends_early(what)),
        Err(error) => Err(Damaged(format!("{what}: bad LZ4 data: {error}"))),
    }
}

fn take_header<'a>(from: &mut &'a [u8], size: u64, least: usize, what: &str) -> Result<&'a [u8]> {
    if size < least as u64 {
        return Err(Damaged(format!("{what} claims a header of {size} bytes")));
    }
    take(from, size, what)
}

fn take<'a>(from: &mut &'a [u8], size: u64, what: &str) -> Result<&'a [u8]> {
    from.split_off(..usize::try_from(size).unwrap_or(usize::MAX)).ok_or_else(|| ends_early(what))
}

fn ends_early(what: &str) -> Damaged {
    Damaged(format!("{what} ends early"))
}

fn integer(little_endian: &[u8]) -> u64 {
    little_endian.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
