//! A GPU as a PCI device behind a root port of its own, with its DRM nodes.

use super::Sysfs;
use crate::{AmdGpu, Config, Identity, Result};

/// The file with the bytes in use on a GPU.
pub(super) const USED_MEMORY: &str = "mem_info_vram_used";

pub(super) fn write(tree: &Sysfs, gpu: &AmdGpu, config: &Config) -> Result<()> {
    let (domain, number, address) = (Identity::PCI_DOMAIN, gpu.0.number, gpu.pci_address());
    let port_address = format!("{domain:04x}:00:{:02x}.{}", number / 8, number % 8);
    let port = format!("devices/pci{domain:04x}:00/{port_address}");
    let device = format!("{port}/{address}");
    write_function(tree, &port, &port_address, &ROOT_PORT)?;
    write_function(tree, &device, &address, &GPU)?;

    let bus = format!("pci_bus/{domain:04x}:{:02x}", gpu.0.pci_bus);
    tree.create_folder(&format!("{port}/{bus}"))?;
    tree.link(&format!("class/{bus}"), &format!("{port}/{bus}"))?;

    for (file, value) in [
        ("uevent", format!("DRIVER=amdgpu\nPCI_SLOT_NAME={address}")),
        ("product_name", Identity::NAME.to_owned()),
        ("unique_id", format!("{:016x}", gpu.unique_id())),
        ("mem_info_vram_total", config.capacity.to_string()),
        (USED_MEMORY, "0".to_owned()),
        ("fw_version/mec_fw_version", format!("{:#010x}", AmdGpu::FIRMWARE_VERSION)),
    ] {
        tree.write(&format!("{device}/{file}"), value)?;
    }
    let render_minor = gpu.render_minor();
    for (name, minor) in [(format!("card{number}"), number), (format!("renderD{render_minor}"), render_minor)]
    {
        let (node, numbers) = (format!("{device}/drm/{name}"), format!("{}:{minor}", AmdGpu::DRM_MAJOR));
        tree.write(&format!("{node}/dev"), &numbers)?;
        tree.link(&format!("{node}/device"), &device)?;
        tree.link(&format!("class/drm/{name}"), &node)?;
        tree.link(&format!("dev/char/{numbers}"), &node)?;
    }
    Ok(())
}

/// What a PCI function says that it is.
struct Kind {
    class: u32,
    vendor: u32,
    device: u32,
}

const ROOT_PORT: Kind = Kind { class: 0x06_0400, vendor: 0x1022, device: 0x1483 };
const GPU: Kind = Kind { class: 0x03_8000, vendor: AmdGpu::VENDOR_ID, device: AmdGpu::DEVICE_ID };

fn write_function(tree: &Sysfs, folder: &str, address: &str, kind: &Kind) -> Result<()> {
    for (file, value) in [
        ("class", format!("{:#08x}", kind.class)),
        ("vendor", format!("{:#06x}", kind.vendor)),
        ("device", format!("{:#06x}", kind.device)),
        ("subsystem_vendor", format!("{:#06x}", kind.vendor)),
        ("subsystem_device", format!("{:#06x}", kind.device)),
        ("revision", format!("{:#04x}", AmdGpu::REVISION)),
        ("numa_node", "0".to_owned()),
        ("max_link_speed", "16.0 GT/s PCIe".to_owned()),
        ("max_link_width", "16".to_owned()),
        ("current_link_speed", "16.0 GT/s PCIe".to_owned()),
        ("current_link_width", "16".to_owned()),
    ] {
        tree.write(&format!("{folder}/{file}"), value)?;
    }
    tree.link(&format!("{folder}/subsystem"), "bus/pci")?;
    tree.link(&format!("bus/pci/devices/{address}"), folder)
}
