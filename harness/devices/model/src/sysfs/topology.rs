//! The kernel driver's topology: one node for the CPU, one for each GPU, and the links between them.
//!
//! The names are those of Linux's `drivers/gpu/drm/amd/amdkfd/kfd_topology.c`.

use super::Sysfs;
use crate::{AmdGpu, Config, Identity, Result};

const KFD: &str = "devices/virtual/kfd/kfd";
const CPU_NODE: u32 = 0;
const SIMDS_PER_UNIT: u32 = 4;

/// Among the bits: watch points, the type of doorbell, SRAM ECC, and shared virtual memory. With that last one, host
/// memory that is registered keeps its address on the GPU.
const CAPABILITY: u32 = 0x2c07_a280;

/// The lines of a `properties` file.
type Properties = Vec<(&'static str, u64)>;

/// A link from one node to the node `to`.
struct Link {
    to: u32,
    kind: LinkKind,
    weight: u32,
}

#[derive(Clone, Copy)]
enum LinkKind {
    Pcie = 2,
    Xgmi = 11,
}

/// What is written for each node.
struct Node {
    number: u32,
    gpu_id: u32,
    name: &'static str,
    properties: Properties,
    memory: Properties,
    caches: Vec<String>,
    direct_links: Vec<Link>,
    /// The ways to other GPUs that lead through the CPU.
    indirect_links: Vec<Link>,
}

pub(super) fn write(tree: &Sysfs, gpus: &[AmdGpu], config: &Config) -> Result<()> {
    tree.create_folder(&format!("{KFD}/proc"))?;
    tree.link("class/kfd/kfd", KFD)?;
    tree.write(&format!("{KFD}/topology/generation_id"), 1)?;
    let system = [("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)];
    tree.write(&format!("{KFD}/topology/system_properties"), lines(&system))?;
    Node::cpu(gpus).write(tree)?;
    gpus.iter().try_for_each(|gpu| Node::gpu(gpu, gpus, config).write(tree))
}

impl Node {
    fn cpu(gpus: &[AmdGpu]) -> Self {
        // SAFETY: `sysconf` takes no pointer.
        let [cores, pages, page_bytes] =
            [libc::_SC_NPROCESSORS_ONLN, libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE]
                .map(|name| unsafe { libc::sysconf(name) }.max(1) as u64);
        let mut properties = vec![("cpu_cores_count", cores), ("max_engine_clk_ccompute", 2000)];
        let of_gpus =
            ["simd_count", "vendor_id", "device_id", "location_id", "domain", "drm_render_minor", "hive_id"];
        properties.extend(of_gpus.map(|name| (name, 0)));
        Self {
            number: CPU_NODE,
            gpu_id: 0,
            name: "",
            properties,
            memory: vec![
                ("heap_type", 0),
                ("size_in_bytes", pages * page_bytes),
                ("width", 64),
                ("mem_clk_max", 3200),
            ],
            caches: Vec::new(),
            direct_links: gpus.iter().map(|gpu| Link::pcie(gpu.node(), 1)).collect(),
            indirect_links: Vec::new(),
        }
    }

    fn gpu(gpu: &AmdGpu, gpus: &[AmdGpu], config: &Config) -> Self {
        let has_xgmi = config.links > 0;
        let first_simd = 0x8000_0000 + gpu.0.number * 0x1000;
        let properties = [
            ("cpu_cores_count", 0),
            ("simd_count", AmdGpu::COMPUTE_UNITS * SIMDS_PER_UNIT),
            ("simd_id_base", first_simd),
            ("max_waves_per_simd", 8),
            ("lds_size_in_kb", AmdGpu::LDS_BYTES >> 10),
            ("gds_size_in_kb", 0),
            ("num_gws", 64),
            ("wave_front_size", AmdGpu::WAVE_SIZE),
            ("array_count", AmdGpu::SHADER_ENGINES),
            ("simd_arrays_per_engine", 1),
            ("cu_per_simd_array", AmdGpu::COMPUTE_UNITS / AmdGpu::SHADER_ENGINES),
            ("simd_per_cu", SIMDS_PER_UNIT),
            ("max_slots_scratch_cu", 32),
            ("gfx_target_version", 90010),
            ("vendor_id", AmdGpu::VENDOR_ID),
            ("device_id", AmdGpu::DEVICE_ID),
            ("location_id", gpu.location_id()),
            ("domain", Identity::PCI_DOMAIN),
            ("drm_render_minor", gpu.render_minor()),
            ("hive_id", has_xgmi.into()),
            ("num_sdma_engines", 2),
            ("num_sdma_xgmi_engines", 0),
            ("num_sdma_queues_per_engine", 8),
            ("num_cp_queues", 24),
            ("max_engine_clk_fcompute", AmdGpu::CLOCK_MHZ),
            ("local_mem_size", 0),
            ("fw_version", AmdGpu::FIRMWARE_VERSION),
            ("capability", CAPABILITY),
            ("debug_prop", 0),
            ("sdma_fw_version", 8),
            ("num_xcc", 1),
        ];
        let properties = properties.into_iter().map(|(name, value)| (name, value.into()));
        let peers = gpus.iter().filter(|peer| *peer != gpu).map(AmdGpu::node);
        let (mut direct_links, mut indirect_links) = (vec![Link::pcie(CPU_NODE, 1)], Vec::new());
        if has_xgmi {
            direct_links.extend(peers.map(|to| Link {
                to,
                kind: LinkKind::Xgmi,
                weight: AmdGpu::XGMI_WEIGHT,
            }));
        } else {
            indirect_links.extend(peers.map(|to| Link::pcie(to, 2)));
        }
        Self {
            number: gpu.node(),
            gpu_id: gpu.gpu_id(),
            name: "aldebaran",
            properties: properties.chain([("unique_id", gpu.unique_id())]).collect(),
            // Heap type 1 is memory that the CPU can reach too.
            memory: vec![
                ("heap_type", 1),
                ("size_in_bytes", config.capacity),
                ("width", AmdGpu::MEMORY_BUS_BITS.into()),
                ("mem_clk_max", AmdGpu::MEMORY_CLOCK_MHZ.into()),
            ],
            // ROCr 6.1 asserts that a GPU has caches.
            caches: vec![cache(first_simd, 1, 16), cache(first_simd, 2, 8192)],
            direct_links,
            indirect_links,
        }
    }

    fn write(&self, tree: &Sysfs) -> Result<()> {
        let folder = format!("{KFD}/topology/nodes/{}", self.number);
        let describe = |links: &[Link]| links.iter().map(|link| link.describe(self.number)).collect();
        let mut properties = String::new();
        for (name, entries) in [
            ("mem_banks", vec![lines(&self.memory) + "\nflags 0"]),
            ("caches", self.caches.clone()),
            ("io_links", describe(&self.direct_links)),
            ("p2p_links", describe(&self.indirect_links)),
        ] {
            tree.create_folder(&format!("{folder}/{name}"))?;
            for (index, entry) in entries.iter().enumerate() {
                tree.write(&format!("{folder}/{name}/{index}/properties"), entry)?;
            }
            properties += &format!("{name}_count {}\n", entries.len());
        }
        tree.write(
            &format!("{folder}/properties"),
            properties + "cpu_core_id_base 0\n" + &lines(&self.properties),
        )?;
        tree.write(&format!("{folder}/gpu_id"), self.gpu_id)?;
        tree.write(&format!("{folder}/name"), self.name)
    }
}

impl Link {
    fn pcie(to: u32, hops: u32) -> Self {
        Self { to, kind: LinkKind::Pcie, weight: hops * AmdGpu::PCIE_WEIGHT }
    }

    fn describe(&self, from: u32) -> String {
        let properties = [
            ("type", self.kind as u32),
            ("version_major", 0),
            ("version_minor", 0),
            ("node_from", from),
            ("node_to", self.to),
            ("weight", self.weight),
            ("min_latency", 0),
            ("max_latency", 0),
            ("min_bandwidth", AmdGpu::LINK_BANDWIDTH),
            ("max_bandwidth", AmdGpu::LINK_BANDWIDTH),
            ("recommended_transfer_size", 0),
            ("flags", 1),
        ];
        lines(&properties.map(|(name, value)| (name, value.into())))
    }
}

/// A data cache of the GPU whose first SIMD is `first_simd`.
fn cache(first_simd: u32, level: u64, kibibytes: u64) -> String {
    let properties = [
        ("processor_id_low", first_simd.into()),
        ("level", level),
        ("size", kibibytes),
        ("cache_line_size", 64),
        ("cache_lines_per_tag", 1),
        ("association", 0),
        ("latency", 0),
        ("type", 9),
    ];
    lines(&properties) + "\nsibling_map 1,1,1,1,1,1,1,1"
}

fn lines(properties: &[(&str, u64)]) -> String {
    let lines: Vec<String> = properties.iter().map(|(name, value)| format!("{name} {value}")).collect();
    lines.join("\n")
}
