// The calls of Ascend SHMEM.

calls! {
    [] {
        AclshmemxGetUniqueid "aclshmemx_get_uniqueid" Start, Status [];
        AclshmemxSetAttrUniqueidArgs "aclshmemx_set_attr_uniqueid_args" Local, Status [Other, Other, Size];
        AclshmemxInitAttr "aclshmemx_init_attr" Start, Status [];
        AclshmemFinalize "aclshmem_finalize" Finish, Status [];
        AclshmemMalloc "aclshmem_malloc" SymmetricAlloc, Pointer [Size];
        AclshmemCalloc "aclshmem_calloc" SymmetricAlloc, Pointer [Elements(1), Size];
        AclshmemAlign "aclshmem_align" SymmetricAlloc, Pointer [Other, Size];
        AclshmemxMalloc "aclshmemx_malloc" SymmetricAlloc, Pointer [Size];
        AclshmemFree "aclshmem_free" SymmetricFree, Nothing [];
        AclshmemBarrierAll "aclshmem_barrier_all" Collective, Nothing [];
        AclshmemPutmem "aclshmem_putmem" Local, Nothing [Other, Other, Other, Peer];
        AclshmemGetmem "aclshmem_getmem" Local, Nothing [Other, Other, Other, Peer];
        AclshmemxSetRdmaConfig "aclshmemx_set_rdma_config" Local, Status [Other, Count];
        AclshmemxSetSdmaConfig "aclshmemx_set_sdma_config" Local, Status [Other, Count];
    }
}
