//! Sparing HIP the unpacking of a large bundle of code objects, which is most of what a small job of RCCL costs.
//!
//! When a library registers such a bundle, HIP is given the bundle's code object for gfx90a instead, from rankle's
//! cache. HIP and ROCr load that as they would have after unpacking it.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::sync::Mutex;

use rankle_code_object::Image;
use rankle_fatbin::offload::{COMPRESSED, Compressed};

use crate::process::lock;

rankle_device_model::export!(register as __hipRegisterFatBinary);

const REGISTER: &CStr = c"__hipRegisterFatBinary";
const HIP_MAGIC: u32 = u32::from_be_bytes(*b"HIPF");

/// HIP unpacks a smaller bundle quickly, and only if it is used. Some libraries have hundreds.
const LARGE_BYTES: u64 = 64 << 20;

/// The longest header of a compressed bundle.
const HEADER_BYTES: usize = 32;

/// What the compiler writes for each bundle.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: usize,
    unused: usize,
}

type Register = unsafe extern "C-unwind" fn(*const Wrapper) -> *mut c_void;

unsafe extern "C-unwind" fn register(wrapper: *const Wrapper) -> *mut c_void {
    // SAFETY: the caller passes a wrapper, which is what HIP's function takes.
    unsafe {
        let Some(register) = find_hip(wrapper) else { return std::ptr::null_mut() };
        register(wrapper.as_ref().and_then(|it| unpacked(it)).map_or(wrapper, std::ptr::from_ref))
    }
}

/// A library that was opened with `RTLD_LOCAL` has its HIP only among its own dependencies.
fn find_hip(wrapper: *const Wrapper) -> Option<Register> {
    let mut library = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: the names are C strings, `library` is read once it is filled in, and the function is a `Register`.
    unsafe {
        let mut function = libc::dlsym(libc::RTLD_NEXT, REGISTER.as_ptr());
        if function.is_null() && libc::dladdr(wrapper.cast(), library.as_mut_ptr()) != 0 {
            let handle = libc::dlopen(library.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if !handle.is_null() {
                function = libc::dlsym(handle, REGISTER.as_ptr());
                libc::dlclose(handle);
            }
        }
        std::mem::transmute::<*mut c_void, Option<Register>>(function)
    }
}

/// The wrapper to register instead. Without one, as for a bundle that is damaged, HIP deals with the bundle itself.
///
/// # Safety
/// The wrapper's image must be a bundle or a code object.
unsafe fn unpacked(wrapper: &Wrapper) -> Option<&'static Wrapper> {
    /// By their hashes, so that loading a library again takes no more memory.
    static UNPACKED: Mutex<BTreeMap<u64, &'static Wrapper>> = Mutex::new(BTreeMap::new());

    let image = (wrapper.magic == HIP_MAGIC && wrapper.image != 0).then_some(wrapper.image)?;
    // SAFETY: any image is longer than this header.
    let start = unsafe { (image as *const [u8; HEADER_BYTES]).read() };
    let header = Compressed::read(&mut &start[..]).ok().filter(|_| start.starts_with(COMPRESSED))?;
    if header.unpacked_bytes < LARGE_BYTES || header.hash == 0 {
        return None;
    }
    let mut unpacked = lock(&UNPACKED);
    if let Some(&known) = unpacked.get(&header.hash) {
        return Some(known);
    }
    // SAFETY: the caller vouches for the image.
    let object = unsafe { Image::in_library(image) }.for_gfx90a().ok()?;
    let (file, offset) = object.file()?;
    let bytes = file.metadata().ok()?.len() as usize;
    // SAFETY: the mapping replaces nothing, and the cache never changes a file.
    let mapped = unsafe {
        libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0)
    };
    let image = (mapped != libc::MAP_FAILED).then(|| mapped as usize + offset as usize)?;
    Some(*unpacked.entry(header.hash).or_insert(Box::leak(Box::new(Wrapper { image, ..*wrapper }))))
}
