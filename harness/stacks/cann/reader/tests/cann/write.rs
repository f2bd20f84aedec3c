//! Writes records as the driver does.

pub fn header(level: &str, module: &str, pid: u32, second: u32) -> String {
    format!("[{level}] {module}({pid},train.py):2025-01-31-09:30:{second:02}.001.002 ")
}

/// A current driver's record of `module`, which is a name and an id, with equal counts.
pub fn held(pid: u32, second: u32, memory: &str, (name, id): (&str, u32), peak: u64) -> String {
    format!(
        "{}[svm_mem_statistics.c:9][ascend][curpid:{pid},{pid}][drv][devmm][_svm_mem_stats_show]{memory} Mem stats \
         (Bytes). (module_name={name}; module_id={id}; current_alloced_size={}; allocated_peak_size={peak}; \
         alloc_cnt=12; free_cnt=12)\n",
        header("INFO", "DRV", pid, second),
        peak / 2
    )
}

pub fn error(pid: u32, second: u32, message: &str) -> String {
    format!("{}[comm.cc:7] [{pid}]{message}\n", header("ERROR", "HCCL", pid, second))
}
