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
}
