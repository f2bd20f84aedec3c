//! The calls of `librocm_smi64` by which RCCL learns the topology. Like the real library, it shows hidden GPUs too.

use std::ffi::c_char;

use rankle_device_model::ffi::{Out, codes, export, note_unsupported, unsupported};
use rankle_device_model::{AmdGpu, Identity, Ledger};

export! {
    init as rsmi_init rsmi_shut_down,
    version as rsmi_version_get,
    status_string as rsmi_status_string,
    count as rsmi_num_monitor_devices,
    pci_id as rsmi_dev_pci_id_get,
    firmware_version as rsmi_dev_firmware_version_get,
    link_type as rsmi_topo_get_link_type,
    link_weight as rsmi_topo_get_link_weight,
    link_bandwidth as rsmi_minmax_bandwidth_get,
    is_accessible as rsmi_is_P2P_accessible,
}

codes! {
    null: INVALID_ARGS;
    INVALID_ARGS = 1, "RSMI_STATUS_INVALID_ARGS: An argument is invalid";
    NOT_SUPPORTED = 2, "RSMI_STATUS_NOT_SUPPORTED: The virtual device does not support this call";
    INIT_ERROR = 8, "RSMI_STATUS_INIT_ERROR: There is no virtual device";
}

/// `rsmi_version_t`.
#[repr(C)]
struct Version {
    numbers: [u32; 3],
    build: *const c_char,
}

fn ledger() -> Status<Ledger> {
    Ledger::from_env().ok().flatten().ok_or(Code::INIT_ERROR)
}

fn gpu(index: u32) -> Status<AmdGpu> {
    ledger()?.device(index).map(AmdGpu).map_err(|_| Code::INVALID_ARGS)
}

/// Whether XGMI joins two GPUs. Otherwise they reach each other through the CPU's PCI bus.
fn is_xgmi(from: u32, to: u32) -> Status<bool> {
    gpu(from).and(gpu(to))?;
    Ok(ledger()?.config().links > 0)
}

fn refuse(call: &str) -> Status {
    note_unsupported(call);
    Err(Code::NOT_SUPPORTED)
}

extern "C" fn init() -> Status {
    ledger().map(drop)
}

extern "C" fn version(version: Out<Version>) -> Status {
    Ok(version.set(Version { numbers: [7, 0, 0], build: c"0".as_ptr() })?)
}

extern "C" fn status_string(status: Status, text: Out<*const c_char>) -> Status {
    let message = status.err().map_or(Some(c"RSMI_STATUS_SUCCESS"), Code::message);
    Ok(text.set(message.unwrap_or(c"RSMI_STATUS_UNKNOWN_ERROR").as_ptr())?)
}

extern "C" fn count(count: Out<u32>) -> Status {
    Ok(count.set(ledger()?.config().devices)?)
}

extern "C" fn pci_id(index: u32, id: Out<u64>) -> Status {
    Ok(id.set(u64::from(Identity::PCI_DOMAIN) << 32 | u64::from(gpu(index)?.location_id()))?)
}

extern "C" fn firmware_version(index: u32, _block: u32, version: Out<u64>) -> Status {
    gpu(index)?;
    Ok(version.set(AmdGpu::FIRMWARE_VERSION.into())?)
}

extern "C" fn link_type(from: u32, to: u32, hops: Out<u64>, kind: Out<u32>) -> Status {
    const PCIE: u32 = 1;
    const XGMI: u32 = 2;
    let link = if is_xgmi(from, to)? { (1, XGMI) } else { (2, PCIE) };
    Ok(hops.set(link.0).and(kind.set(link.1))?)
}

extern "C" fn link_weight(from: u32, to: u32, weight: Out<u64>) -> Status {
    Ok(weight.set(if is_xgmi(from, to)? { AmdGpu::XGMI_WEIGHT } else { 2 * AmdGpu::PCIE_WEIGHT }.into())?)
}

/// The real library knows only the bandwidth of XGMI.
extern "C" fn link_bandwidth(from: u32, to: u32, least: Out<u64>, most: Out<u64>) -> Status {
    let bandwidth = is_xgmi(from, to)?.then_some(AmdGpu::LINK_BANDWIDTH.into()).ok_or(Code::NOT_SUPPORTED)?;
    Ok(least.set(bandwidth).and(most.set(bandwidth))?)
}

extern "C" fn is_accessible(from: u32, to: u32, answer: Out<bool>) -> Status {
    gpu(from).and(gpu(to))?;
    Ok(answer.set(true)?)
}

// The other calls of ROCm 7.2.
unsupported! { refuse => Status:
    rsmi_compute_process_gpus_get rsmi_compute_process_info_by_device_get rsmi_compute_process_info_by_pid_get
    rsmi_compute_process_info_get rsmi_counter_available_counters_get rsmi_counter_control rsmi_counter_read
    rsmi_dev_activity_avg_mm_get rsmi_dev_activity_metric_get rsmi_dev_brand_get rsmi_dev_busy_percent_get
    rsmi_dev_clk_extremum_set rsmi_dev_clk_range_set rsmi_dev_compute_partition_get
    rsmi_dev_compute_partition_reset rsmi_dev_compute_partition_set rsmi_dev_counter_create
    rsmi_dev_counter_destroy rsmi_dev_counter_group_supported rsmi_dev_current_socket_power_get
    rsmi_dev_device_identifiers_get rsmi_dev_drm_render_minor_get rsmi_dev_ecc_count_get
    rsmi_dev_ecc_enabled_get rsmi_dev_ecc_status_get rsmi_dev_energy_count_get rsmi_dev_fan_reset
    rsmi_dev_fan_rpms_get rsmi_dev_fan_speed_get rsmi_dev_fan_speed_max_get rsmi_dev_fan_speed_set
    rsmi_dev_gpu_clk_freq_get rsmi_dev_gpu_clk_freq_set rsmi_dev_gpu_metrics_info_get rsmi_dev_gpu_reset
    rsmi_dev_guid_get rsmi_dev_id_get rsmi_dev_market_name_get rsmi_dev_mem_overdrive_level_get
    rsmi_dev_memory_busy_percent_get rsmi_dev_memory_partition_capabilities_get rsmi_dev_memory_partition_get
    rsmi_dev_memory_partition_reset rsmi_dev_memory_partition_set rsmi_dev_memory_reserved_pages_get
    rsmi_dev_memory_total_get rsmi_dev_memory_usage_get rsmi_dev_metrics_header_info_get
    rsmi_dev_metrics_log_get rsmi_dev_metrics_xcd_counter_get rsmi_dev_name_get rsmi_dev_node_id_get
    rsmi_dev_od_clk_info_set rsmi_dev_od_volt_curve_regions_get rsmi_dev_od_volt_info_get
    rsmi_dev_od_volt_info_set rsmi_dev_overdrive_level_get rsmi_dev_overdrive_level_set
    rsmi_dev_overdrive_level_set_v1 rsmi_dev_partition_id_get rsmi_dev_pci_bandwidth_get
    rsmi_dev_pci_bandwidth_set rsmi_dev_pci_replay_counter_get rsmi_dev_pci_throughput_get
    rsmi_dev_perf_level_get rsmi_dev_perf_level_set rsmi_dev_perf_level_set_v1 rsmi_dev_power_ave_get
    rsmi_dev_power_cap_default_get rsmi_dev_power_cap_get rsmi_dev_power_cap_range_get rsmi_dev_power_cap_set
    rsmi_dev_power_get rsmi_dev_power_profile_presets_get rsmi_dev_power_profile_set rsmi_dev_revision_get
    rsmi_dev_serial_number_get rsmi_dev_sku_get rsmi_dev_subsystem_id_get rsmi_dev_subsystem_name_get
    rsmi_dev_subsystem_vendor_id_get rsmi_dev_supported_func_iterator_close
    rsmi_dev_supported_func_iterator_open rsmi_dev_supported_variant_iterator_open
    rsmi_dev_target_graphics_version_get rsmi_dev_temp_metric_get rsmi_dev_unique_id_get
    rsmi_dev_vbios_version_get rsmi_dev_vendor_id_get rsmi_dev_vendor_name_get rsmi_dev_volt_metric_get
    rsmi_dev_vram_vendor_get rsmi_dev_xgmi_error_reset rsmi_dev_xgmi_error_status rsmi_dev_xgmi_hive_id_get
    rsmi_dev_xgmi_physical_id_get rsmi_event_notification_get rsmi_event_notification_init
    rsmi_event_notification_mask_set rsmi_event_notification_stop rsmi_func_iter_next rsmi_func_iter_value_get
    rsmi_perf_determinism_mode_set rsmi_topo_get_numa_node_number rsmi_topo_numa_affinity_get
    rsmi_utilization_count_get rsmi_version_str_get
}
