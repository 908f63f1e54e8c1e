//! What the process uses of its machine, for the node's page and the metrics.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{ApiError, ApiResult};

pub struct Usage {
    pub memory_bytes: u64,
    /// All that the machine or the container has. The broker sets itself no limit.
    pub memory_limit_bytes: u64,
    pub open_files: usize,
    pub open_files_limit: usize,
}

impl Usage {
    pub fn measure() -> ApiResult<Self> {
        let (mut system, own) = (System::new().map_err(ApiError::unavailable)?, Pid::from_u32(std::process::id()));
        system.refresh_memory();
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[own]),
            false,
            ProcessRefreshKind::nothing().with_memory(),
        );
        let process = system.process(own);
        Ok(Self {
            memory_bytes: process.map_or(0, |process| process.memory()),
            memory_limit_bytes: system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory),
            open_files: process.and_then(|process| process.open_files()).unwrap_or(0),
            open_files_limit: process.and_then(|process| process.open_files_limit()).unwrap_or(0),
        })
    }
}
