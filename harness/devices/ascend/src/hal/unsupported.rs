//! The calls of the driver that MemFabric looks up and that are not modelled.

use super::status::{Status, refuse};

rankle_device_model::ffi::unsupported! { refuse => Status:
    drvMemGetAttribute drvNotifyIdAddrOffset halCqReportRecv halHostRegister halHostUnregisterEx halMemAlloc
    halMemFree halMemRetainAllocationHandle halMemSetAccess halResourceConfig halResourceDetailQuery
    halResourceIdAlloc halResourceIdFree halSqCqAllocate halSqCqFree halSqCqQuery halSqTaskSend
}
