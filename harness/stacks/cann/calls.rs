// The calls of CANN's runtime and of the Ascend driver.

calls! {
    [] {
        AclrtSetDevice "aclrtSetDevice" Driver, Status [];
        AclrtCreateContext "aclrtCreateContext" Driver, Status [];
        AclrtMalloc "aclrtMalloc" Driver, Status [];
        AclrtMallocHost "aclrtMallocHost" Driver, Status [NewHostBuffer, Size];
        AclrtFreeHost "aclrtFreeHost" Driver, Status [];
        AclrtReserveMemAddress "aclrtReserveMemAddress" Driver, Status [];
        HalMemCreate "halMemCreate" Driver, Status [];
        HalMemMap "halMemMap" Driver, Status [];
        AclrtSynchronizeStream "aclrtSynchronizeStream" Local, Status [];
        AclrtSynchronizeDevice "aclrtSynchronizeDevice" Local, Status [];
    }
    [WaitsForDevice, FailsQuietly] {
        AclrtSynchronizeStreamWithTimeout "aclrtSynchronizeStreamWithTimeout" Driver, Status [];
        AclrtSynchronizeEvent "aclrtSynchronizeEvent" Driver, Status [];
        AclrtMemcpy "aclrtMemcpy" Driver, Status [];
        AclrtFree "aclrtFree" Driver, Status [];
    }
    [FailsQuietly] {
        AclrtStreamQuery "aclrtStreamQuery" Poll(Unknown), Status [];
        AclrtQueryEventStatus "aclrtQueryEventStatus" Poll(Flag(1)), Status [];
    }
}
