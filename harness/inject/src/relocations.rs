//! Leads the calls that we do not export through [stubs](crate::stubs), by rewriting the tables through which each
//! loaded object reaches other libraries.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use object::NativeEndian as Endian;
use object::elf::{self, Dyn64, Rela64, Sym64};
use rankle_protocol::call::{Call, Kind};

use crate::fork::ProcessLocal;
use crate::stubs::{self, Role};
use crate::{fortran, resolve, thread};

#[cfg(target_arch = "x86_64")]
const KINDS: [elf::RelocationType; 2] = [elf::R_X86_64_JUMP_SLOT, elf::R_X86_64_GLOB_DAT];
#[cfg(target_arch = "aarch64")]
const KINDS: [elf::RelocationType; 2] = [elf::R_AARCH64_JUMP_SLOT, elf::R_AARCH64_GLOB_DAT];

/// How many objects the loader had loaded when we last looked. 0 until a stack is there.
static LOADED: AtomicU64 = AtomicU64::new(0);

/// The executable, or a shared library.
struct Object {
    /// Empty for the executable.
    name: CString,
    base: usize,
    addresses: Range<usize>,
    dynamic: Option<usize>,
    /// What the loader has made read-only after filling it in.
    protected: Range<usize>,
}

/// Rewrites the objects that have been loaded since [`rewrite`] was last called, if it has been.
pub fn catch_up() {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry. Any result but 0 ends its walk.
        if unsafe { (*info).dlpi_adds } == LOADED.load(Relaxed) { 1 } else { 2 }
    }
    // What a stack loads for itself can wait, since its calls do not count.
    if LOADED.load(Relaxed) == 0 || thread::with(|thread| thread.works_for_stack()) {
        return;
    }
    // SAFETY: the callback uses no data.
    if unsafe { libc::dl_iterate_phdr(Some(first), std::ptr::null_mut()) } == 2 {
        rewrite();
    }
}

pub fn rewrite() {
    static DONE: ProcessLocal<BTreeSet<(usize, CString)>> = ProcessLocal::new();
    let objects = objects();
    let executable = objects.first().map_or(0..0, |it| it.addresses.clone());
    // No lock of ours is held while the loader's is taken, since constructors call us under that.
    let mut done = DONE.lock();
    let before = std::mem::replace(&mut *done, objects.iter().map(|it| (it.base, it.name.clone())).collect());
    drop(done);
    for object in objects.into_iter().filter(|it| !before.contains(&(it.base, it.name.clone()))) {
        let name = if object.name.is_empty() { std::ptr::null() } else { object.name.as_ptr() };
        // SAFETY: this loads nothing. It waits for a thread that is still relocating the object, and keeps that loaded.
        unsafe {
            let handle = libc::dlopen(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if !handle.is_null() {
                object.rewrite(handle, &executable);
                libc::dlclose(handle);
            }
        }
    }
}

fn role_of(symbol: &CStr) -> Option<Role> {
    match symbol.to_str().ok()? {
        name if name.starts_with("mpi_") => fortran::poll_of(name).map(Role::FortranPoll),
        name if ["MPI", "PMPI", "shmem"].iter().any(|start| name.starts_with(start)) => {
            Call::of_symbol(name).filter(|call| !call.is_described()).map(Role::Call)
        }
        _ => None,
    }
}

fn objects() -> Vec<Object> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and `objects` is the vector below.
        let (info, objects) = unsafe { (&*info, &mut *objects.cast::<Vec<Object>>()) };
        // SAFETY: such an entry has a C string, and so many headers.
        let (name, headers) = unsafe {
            (
                CStr::from_ptr(info.dlpi_name),
                std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            )
        };
        let base = info.dlpi_addr as usize;
        let segments = |kind: u32| {
            let of_kind = headers.iter().filter(move |header| header.p_type == kind);
            of_kind.map(|it| base + it.p_vaddr as usize..base + (it.p_vaddr + it.p_memsz) as usize)
        };
        LOADED.store(info.dlpi_adds, Relaxed);
        objects.push(Object {
            name: name.into(),
            base,
            addresses: segments(libc::PT_LOAD)
                .reduce(|first, next| first.start..next.end)
                .unwrap_or_default(),
            dynamic: segments(libc::PT_DYNAMIC).next().map(|it| it.start),
            protected: segments(libc::PT_GNU_RELRO).next().unwrap_or_default(),
        });
        0
    }
    let mut objects = Vec::new();
    // SAFETY: the vector outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut objects).cast()) };
    objects
}

impl Object {
    /// # Safety
    /// The object is loaded.
    unsafe fn entry(&self, tag: elf::DynamicTag) -> Option<usize> {
        let entries = self.dynamic? as *const Dyn64<Endian>;
        // SAFETY: the dynamic section of a loaded object ends in a null entry.
        let entries = (0..).map(|place| unsafe { &*entries.add(place) });
        let mut entries = entries.take_while(|entry| entry.d_tag.get(Endian) != elf::DT_NULL);
        entries.find(|entry| entry.d_tag.get(Endian) == tag).map(|entry| entry.d_val.get(Endian) as usize)
    }

    /// # Safety
    /// The object is relocated, and `handle` keeps it loaded.
    unsafe fn rewrite(&self, handle: *mut c_void, executable: &Range<usize>) -> Option<()> {
        // SAFETY: the caller vouches for the object.
        let entry = |tag| unsafe { self.entry(tag) };
        // The loader has made these absolute, unless the section is read-only.
        let address =
            |tag| entry(tag).map(|it| if self.addresses.contains(&it) { it } else { self.base + it });
        let (symbols, names) = (address(elf::DT_SYMTAB)? as *const Sym64<Endian>, address(elf::DT_STRTAB)?);
        let table = |(start, size)| {
            let length = entry(size)? / size_of::<Rela64<Endian>>();
            // SAFETY: the dynamic section says that so many are there.
            Some(unsafe { std::slice::from_raw_parts(address(start)? as *const Rela64<Endian>, length) })
        };
        let tables = [(elf::DT_JMPREL, elf::DT_PLTRELSZ), (elf::DT_RELA, elf::DT_RELASZ)].map(table);
        for relocation in tables.into_iter().flatten().flatten() {
            if !KINDS.contains(&relocation.r_type(Endian, false)) {
                continue;
            }
            // SAFETY: such a relocation names one of the object's symbols, and a word of the object.
            let (symbol, name, slot) = unsafe {
                let symbol = &*symbols.add(relocation.r_sym(Endian, false) as usize);
                let name = CStr::from_ptr((names + symbol.st_name.get(Endian) as usize) as _);
                (
                    symbol,
                    name,
                    AtomicUsize::from_ptr((self.base + relocation.r_offset.get(Endian) as usize) as _),
                )
            };
            let is_import = symbol.st_shndx.get(Endian) == elf::SHN_UNDEF;
            let Some(role) = is_import.then(|| role_of(name)).flatten() else { continue };
            // Such a slot also gives the function's address, by which programs find their MPI's file.
            if relocation.r_type(Endian, false) == KINDS[1]
                && matches!(role, Role::Call(it) if it.kind() == Kind::Query)
            {
                continue;
            }
            let target = match slot.load(Relaxed) {
                // SAFETY: the handles are valid. A lazy slot leads back into its own object until its first call.
                lazy if self.addresses.contains(&lazy) => unsafe {
                    let scope = if self.name.is_empty() { libc::RTLD_NEXT } else { libc::RTLD_DEFAULT };
                    resolve::in_library(scope, name).or_else(|| resolve::in_library(handle, name))
                },
                bound => Some(bound as *mut c_void).filter(|it| !it.is_null()),
            };
            // A profiling layer in the executable calls the second name, where we see the call.
            if let Some(target) =
                target.filter(|it| !executable.contains(&(*it as usize)) && !resolve::is_ours(*it))
            {
                self.store(slot, stubs::bind(role, target) as usize);
            }
        }
        Some(())
    }

    fn store(&self, slot: &AtomicUsize, value: usize) {
        // SAFETY: the call takes no pointer.
        let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page = slot.as_ptr() as usize / size * size;
        // The loader protects only whole pages.
        let is_protected =
            (self.protected.start / size * size..self.protected.end / size * size).contains(&page);
        // SAFETY: the page is the object's, and ends up with the protection that it had.
        let protect =
            |protection| !is_protected || unsafe { libc::mprotect(page as _, size, protection) } == 0;
        if protect(libc::PROT_READ | libc::PROT_WRITE) {
            slot.store(value, Relaxed);
            protect(libc::PROT_READ);
        }
    }
}
