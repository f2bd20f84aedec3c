//! The forms in which programs hand code to the driver: PTX text, a fat binary, or nvcc's wrapper of some.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rankle_fatbin::{CONTAINER_HEADER_BYTES, MAGIC, container_size};
use rankle_kernels::Result;
use rankle_ptx::Library;

const WRAPPER_MAGIC: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";

/// `__fatBinC_Wrapper_t`, of the toolkit's `fatbinary_section.h`.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    container: *const u8,
    /// In version 2, the containers that the device linker linked, up to a null pointer. Only they have PTX.
    linked: *const *const u8,
}

pub struct Image {
    pub library: Arc<Library>,
    /// Whether nvcc registered it, and so names only kernels that it has.
    pub is_registered: bool,
}

/// # Safety
/// `image` must be one of the forms. A wrapper must stay until its modules are unloaded.
pub unsafe fn read(image: *const u8) -> Result<Image> {
    // SAFETY: the caller vouches for all that is read here. Text ends at its NUL, which no magic number has.
    unsafe {
        let starts_with = |magic: [u8; 4]| (0..4).all(|index| *image.add(index) == magic[index]);
        if starts_with(WRAPPER_MAGIC) {
            return Ok(Image { library: of_wrapper(&*image.cast())?, is_registered: true });
        }
        let library = if starts_with(MAGIC) {
            Library::from_containers([container(image)]).inspect(Library::copy_containers)?
        } else if starts_with(ELF_MAGIC) {
            Library::from_containers([])?
        } else {
            Library::from_text(CStr::from_ptr(image.cast()).to_string_lossy().into_owned())?
        };
        Ok(Image { library: Arc::new(library), is_registered: false })
    }
}

/// The contexts of a process share what has been found and unpacked.
unsafe fn of_wrapper(wrapper: &Wrapper) -> Result<Arc<Library>> {
    static LOADED: Mutex<BTreeMap<usize, Weak<Library>>> = Mutex::new(BTreeMap::new());
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    let known = loaded.entry(wrapper.container as usize).or_default();
    if let Some(library) = known.upgrade() {
        return Ok(library);
    }
    let mut starts = vec![wrapper.container];
    if wrapper.version == 2 && !wrapper.linked.is_null() {
        // SAFETY: the list is read up to its null pointer.
        starts.extend(
            (0..).map(|index| unsafe { *wrapper.linked.add(index) }).take_while(|start| !start.is_null()),
        );
    }
    // SAFETY: a wrapper points to containers.
    let library =
        Arc::new(Library::from_containers(starts.into_iter().map(|start| unsafe { container(start) }))?);
    *known = Arc::downgrade(&library);
    Ok(library)
}

unsafe fn container(start: *const u8) -> &'static [u8] {
    // SAFETY: a container has its header, and is as long as that says.
    unsafe {
        std::slice::from_raw_parts(
            start,
            container_size(&*start.cast::<[u8; CONTAINER_HEADER_BYTES]>()) as usize,
        )
    }
}
