//! The executable and the shared libraries of this process, as the dynamic linker has mapped them.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;

use object::NativeEndian as Endian;
use object::elf::{self, Dyn64};

/// The executable, or a shared library.
pub struct Object {
    /// Its path, which is empty for the executable.
    pub path: CString,
    pub base: usize,
    pub addresses: Range<usize>,
    code: Vec<Range<usize>>,
    dynamic: Option<usize>,
    /// What the dynamic linker has made read-only after filling it in.
    pub protected: Range<usize>,
}

/// All loaded objects, with the executable first.
pub struct Objects {
    pub all: Vec<Object>,
    /// How many the process has ever loaded.
    pub loads: u64,
}

impl Objects {
    pub fn loaded() -> Self {
        unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
            // SAFETY: the dynamic linker passes a valid entry, and `objects` is the value below.
            let (info, objects) = unsafe { (&*info, &mut *objects.cast::<Objects>()) };
            objects.loads = info.dlpi_adds;
            // SAFETY: as above.
            objects.all.push(unsafe { Object::of(info) });
            0
        }
        let mut objects = Self { all: Vec::new(), loads: 0 };
        // SAFETY: the value outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut objects).cast()) };
        objects
    }

    /// Whether `address` is that of a function in a shared library, and not that of a variable.
    pub fn is_library_code(&self, address: *mut c_void) -> bool {
        self.all.iter().skip(1).flat_map(|library| &library.code).any(|it| it.contains(&(address as usize)))
    }
}

impl Object {
    /// # Safety
    /// `info` is from the dynamic linker.
    unsafe fn of(info: &libc::dl_phdr_info) -> Self {
        // SAFETY: such an entry has a C string, and so many headers.
        let (path, headers) = unsafe {
            (
                CStr::from_ptr(info.dlpi_name),
                std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            )
        };
        let base = info.dlpi_addr as usize;
        let segments = |kind: u32, flags: u32| {
            let chosen = headers.iter().filter(move |it| it.p_type == kind && it.p_flags & flags == flags);
            chosen.map(|it| base + it.p_vaddr as usize..base + (it.p_vaddr + it.p_memsz) as usize)
        };
        Self {
            path: path.into(),
            base,
            addresses: segments(libc::PT_LOAD, 0)
                .reduce(|first, next| first.start..next.end)
                .unwrap_or_default(),
            code: segments(libc::PT_LOAD, libc::PF_X).collect(),
            dynamic: segments(libc::PT_DYNAMIC, 0).next().map(|it| it.start),
            protected: segments(libc::PT_GNU_RELRO, 0).next().unwrap_or_default(),
        }
    }

    /// `None` if it has been unloaded. This waits for a thread that is still relocating it.
    pub fn open(&self) -> Option<OpenObject<'_>> {
        let path = if self.path.is_empty() { std::ptr::null() } else { self.path.as_ptr() };
        // SAFETY: the path is a C string, and nothing is loaded.
        let handle = unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        (!handle.is_null()).then(|| OpenObject { object: self, handle })
    }

    pub fn file_name(&self) -> &str {
        let name = self.path.to_bytes().rsplit(|byte| *byte == b'/').next();
        name.and_then(|name| str::from_utf8(name).ok()).unwrap_or_default()
    }
}

/// An object that stays loaded for as long as this lives.
pub struct OpenObject<'a> {
    pub object: &'a Object,
    handle: *mut c_void,
}

impl OpenObject<'_> {
    /// Looks a symbol up in the object, and in the libraries that it needs.
    pub fn find(&self, name: &CStr) -> Option<*mut c_void> {
        // SAFETY: the handle is open.
        unsafe { crate::resolve::in_library(self.handle, name) }
    }

    /// The value of an entry of its dynamic section.
    fn entry(&self, tag: elf::DynamicTag) -> Option<usize> {
        let entries = self.object.dynamic? as *const Dyn64<Endian>;
        // SAFETY: the dynamic section of a loaded object ends in a null entry.
        let entries = (0..).map(|place| unsafe { &*entries.add(place) });
        let mut entries = entries.take_while(|entry| entry.d_tag.get(Endian) != elf::DT_NULL);
        entries.find(|entry| entry.d_tag.get(Endian) == tag).map(|entry| entry.d_val.get(Endian) as usize)
    }

    /// The same for an address, which the dynamic linker has made absolute unless the section is read-only.
    pub fn address(&self, tag: elf::DynamicTag) -> Option<usize> {
        self.entry(tag).map(|it| if self.object.addresses.contains(&it) { it } else { self.object.base + it })
    }

    /// The table whose address and size in bytes those two entries give.
    ///
    /// # Safety
    /// It is a table of `T`.
    pub unsafe fn table<T>(&self, start: elf::DynamicTag, size: elf::DynamicTag) -> &[T] {
        self.address(start).zip(self.entry(size)).map_or(&[], |(start, size)| {
            // SAFETY: the dynamic section says that so many are there.
            unsafe { std::slice::from_raw_parts(start as *const T, size / size_of::<T>()) }
        })
    }

    /// The names of its dynamic symbols, among other strings.
    pub fn strings(&self) -> impl Iterator<Item = &CStr> {
        // SAFETY: a string table holds bytes.
        let bytes = unsafe { self.table::<u8>(elf::DT_STRTAB, elf::DT_STRSZ) };
        bytes.split_inclusive(|byte| *byte == 0).filter_map(|it| CStr::from_bytes_with_nul(it).ok())
    }
}

impl Drop for OpenObject<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { libc::dlclose(self.handle) };
    }
}
