//! HIP fat binaries: clang offload bundles, plain or compressed.

use std::io::{BufRead, Read, Take};

use rankle_fatbin::offload::{self, Compressed, Entry, Method, WHAT, read_index};
pub(crate) use rankle_fatbin::offload::{COMPRESSED, PLAIN};

use super::arch::{Form, SPIRV, Target};
use super::host::{Module, Part, Vendor};
use super::image::{self, Image, Symbols};
use super::{Error, Result, input};

impl From<offload::Error> for Error {
    fn from(error: offload::Error) -> Self {
        match error {
            offload::Error::Read(error) => input::failed(WHAT, error),
            offload::Error::Damaged(reason) => Self::Damaged(reason),
            offload::Error::Unsupported(feature) => Self::Unsupported(feature),
            offload::Error::TooLarge { what, limit } => Self::TooLarge { what, limit },
        }
    }
}

/// Lists the targets of the bundle at the start of `section`, which is at `offset` in the file.
pub(crate) fn scan_bundle(section: &mut &[u8], offset: usize) -> Result<Module> {
    let whole = *section;
    let entries = if whole.starts_with(COMPRESSED) {
        let header = Compressed::read(section)?;
        match header.packed_bytes {
            Some(size) => read_index(&mut decoder(&header, input::take(section, size, WHAT)?)?)?,
            // The first version ends where its compressed stream does.
            None => read_to_end(&header, section, |stream| Ok(read_index(stream)?))?,
        }
    } else {
        let entries = read_index(section)?;
        let ends = entries.iter().map(|entry| entry.offset.saturating_add(entry.size));
        let end = ends.fold((whole.len() - section.len()) as u64, u64::max);
        *section = whole;
        input::take(section, end, WHAT)?;
        entries
    };
    let targets = entries.iter().filter_map(|entry| target(&entry.id).transpose()).collect::<Result<_>>()?;
    let part = Part { range: offset..offset + whole.len() - section.len(), targets };
    Ok(Module { vendor: Vendor::Hip, source: None, parts: vec![part] })
}

/// Measures the images of one bundle that are for the `wanted` targets.
pub(crate) fn measure(
    mut bundle: &[u8],
    wanted: &[&Target],
    buffer: &mut Vec<u8>,
    symbols: &Symbols,
) -> Result<Vec<Image>> {
    let is_wanted =
        |entry: &Entry| target(&entry.id).ok().flatten().filter(|target| wanted.contains(&target));
    let mut images = Vec::new();
    if !bundle.starts_with(COMPRESSED) {
        for entry in read_index(&mut { bundle })? {
            let Some(target) = is_wanted(&entry) else { continue };
            let object = &bundle[entry.offset as usize..][..entry.size as usize];
            images.push(measure_object(object, &target, symbols)?);
        }
        return Ok(images);
    }
    // This reads forwards only, so that the bundle is never in memory as a whole.
    read_to_end(&Compressed::read(&mut bundle)?, &mut bundle, |stream| {
        let size = stream.limit();
        for entry in read_index(stream)? {
            let Some(target) = is_wanted(&entry) else { continue };
            input::skip(stream, entry.offset - (size - stream.limit()), WHAT)?;
            if target.form == Form::Compiled {
                input::fill_elf(buffer, stream, entry.size, &format!("a code object for {}", target.arch))?;
            }
            images.push(measure_object(buffer, &target, symbols)?);
        }
        Ok(())
    })?;
    Ok(images)
}

fn measure_object(object: &[u8], target: &Target, symbols: &Symbols) -> Result<Image> {
    if target.form == Form::Jit {
        return Ok(Image::empty(target));
    }
    input::check_elf_image(object, &format!("a code object for {}", target.arch))?;
    image::of_elf(object, target, symbols)
}

type Stream<'a> = Take<Box<dyn Read + 'a>>;

fn decoder<'a>(header: &Compressed, packed: impl BufRead + 'a) -> Result<Stream<'a>> {
    let decoder: Box<dyn Read> = match header.method {
        Method::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
        Method::Zstd => Box::new(zstd::Decoder::with_buffer(packed)?.single_frame()),
    };
    Ok(decoder.take(header.unpacked_bytes))
}

/// Lets `read` have the start of the stream, and checks the rest.
fn read_to_end<'a, T>(
    header: &Compressed,
    packed: &'a mut &[u8],
    read: impl FnOnce(&mut Stream<'a>) -> Result<T>,
) -> Result<T> {
    let mut stream = decoder(header, packed)?;
    let result = read(&mut stream)?;
    let rest = stream.limit();
    input::skip(&mut stream, rest, WHAT)?;
    input::expect_end(&mut stream.into_inner(), WHAT)?;
    Ok(result)
}

/// The target in an id such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`; none for the host.
fn target(id: &str) -> Result<Option<Target>> {
    if id.starts_with("host-") {
        return Ok(None);
    }
    let start = id.find("gfx").or_else(|| id.find(SPIRV));
    let arch = start.and_then(|start| id[start..].parse().ok());
    let arch = arch.ok_or_else(|| Error::Unsupported(format!("HIP target {id:?}")))?;
    Ok(Some(Target { arch, form: if id.contains(SPIRV) { Form::Jit } else { Form::Compiled } }))
}
