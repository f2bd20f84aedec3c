//! What a render node says about its driver and its GPU.

use rankle_device_model::{AmdGpu, page_size};

use super::refuse;
use crate::abi::{Plain, Result, UserArray, structs};
use crate::clock;
use crate::process::Process;

/// The version of Linux 6.8, like that of KFD.
const VERSION: [i32; 3] = [3, 57, 0];

// The queries of `DRM_IOCTL_AMDGPU_INFO`.
const IS_WORKING: u32 = 0x00;
const ENGINES: u32 = 0x03;
const VRAM_USED: u32 = 0x10;
const VISIBLE_VRAM_USED: u32 = 0x11;
const REGISTERS: u32 = 0x15;
const DEVICE: u32 = 0x16;
const HEAPS: u32 = 0x19;

/// gfx9 is the family that AMD calls Arctic Islands.
const FAMILY: u32 = 141;
const HBM: u32 = 6;

structs! {
    pub struct Version { numbers: [i32; 3], _padding: u32, name: Text, date: Text, description: Text }

    pub struct Text { bytes: usize, characters: UserArray<u8> }

    pub struct GetClient { _index: u32, is_authenticated: u32 }

    pub struct Query { result: UserArray<u8>, result_bytes: u32, what: u32, subject: u32, _more: u32 }

    /// The first part of `drm_amdgpu_info_device`. Clock rates are in kHz.
    struct DeviceInfo {
        device_id: u32,
        _chip_revisions: [u32; 2],
        pci_revision: u32,
        family: u32,
        shader_engines: u32,
        arrays_per_engine: u32,
        counter_rate: u32,
        engine_rate: u64,
        memory_rate: u64,
        compute_units: u32,
        _graphics: [u32; 23],
        addresses: [u64; 2],
        address_alignment: u32,
        fragment_bytes: u32,
        page_bytes: u32,
        _constant_engine: u32,
        memory_kind: u32,
        memory_bus_bits: u32,
        _graphics_buffers: [u32; 14],
        wave_size: u32,
        _registers: u32,
    }
}

impl Text {
    /// Stores as much as there is room for, and the whole length.
    fn set(&mut self, text: &str) -> Result {
        let room = std::mem::replace(&mut self.bytes, text.len());
        if self.characters.is_null() { Ok(()) } else { self.characters.write_all(text.bytes().take(room)) }
    }
}

pub fn get_version(version: &mut Version) -> Result {
    version.numbers = VERSION;
    version.name.set("amdgpu")?;
    version.date.set("0")?;
    version.description.set("AMD GPU")
}

pub fn get_client(client: &mut GetClient) -> Result {
    client.is_authenticated = 1;
    Ok(())
}

pub fn query(process: &Process, device: u32, query: &mut Query) -> Result {
    let reply = |bytes: &mut [u8]| {
        query
            .result
            .write_all(bytes.iter().copied().chain(std::iter::repeat(0)).take(query.result_bytes as usize))
    };
    let used = || process.session.ledger().used(device);
    match query.what {
        IS_WORKING => reply(1_u32.bytes()),
        // There are no engines for graphics or video, one for compute and two for copies.
        ENGINES => reply([0_u32, 1, 2].get(query.subject as usize).copied().unwrap_or(0).bytes()),
        VRAM_USED | VISIBLE_VRAM_USED => reply(used()?.bytes()),
        // libdrm reads how images are laid out.
        REGISTERS => reply(&mut []),
        DEVICE => reply(device_info().bytes()),
        // The CPU can see all of VRAM. Each heap has its size, its usable size, its use and its largest allocation.
        HEAPS => {
            let capacity = process.config().capacity;
            reply([[capacity, capacity, used()?, capacity]; 2].bytes())
        }
        what => refuse(format_args!("DRM_IOCTL_AMDGPU_INFO {what:#04x}")),
    }
}

fn device_info() -> DeviceInfo {
    DeviceInfo {
        device_id: AmdGpu::DEVICE_ID,
        pci_revision: AmdGpu::REVISION,
        family: FAMILY,
        shader_engines: AmdGpu::SHADER_ENGINES,
        arrays_per_engine: 1,
        counter_rate: clock::KILOHERTZ,
        engine_rate: u64::from(AmdGpu::CLOCK_MHZ) * 1000,
        memory_rate: u64::from(AmdGpu::MEMORY_CLOCK_MHZ) * 1000,
        compute_units: AmdGpu::COMPUTE_UNITS,
        addresses: [2 << 20, 1 << 47],
        address_alignment: page_size() as u32,
        fragment_bytes: 2 << 20,
        page_bytes: page_size() as u32,
        memory_kind: HBM,
        memory_bus_bits: AmdGpu::MEMORY_BUS_BITS,
        wave_size: AmdGpu::WAVE_SIZE,
        ..DeviceInfo::zeroed()
    }
}
