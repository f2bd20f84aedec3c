//! The calls whose arguments are described by hand. A line here is all that a new call needs.

/// Hands the table to the macro `$consumer`: per API, each call's variant, symbol, kind, result
/// and arguments.
///
/// Every argument and result must be an integer or a pointer, or a struct that is passed in
/// memory, because `inject` forwards registers and stack words without knowing their types.
#[doc(hidden)]
#[macro_export]
macro_rules! with_call_table {
    ($consumer:ident) => {
        $consumer! {
            Mpi {
                MpiInit "MPI_Init" Start, Status [];
                MpiInitThread "MPI_Init_thread" Start, Status [];
                MpiSessionInit "MPI_Session_init" Start, Status [];
                MpiFinalize "MPI_Finalize" Finish, Status [];
                MpiSessionFinalize "MPI_Session_finalize" Finish, Status [];
                MpiAbort "MPI_Abort" Abort, Status [];
                MpiSend "MPI_Send" Local, Status [IN, Count, Datatype, Peer, Tag, Comm];
                MpiSsend "MPI_Ssend" Local, Status [IN, Count, Datatype, Peer, Tag, Comm];
                MpiBsend "MPI_Bsend" Local, Status [IN, Count, Datatype, Peer, Tag, Comm];
                MpiRsend "MPI_Rsend" Local, Status [IN, Count, Datatype, Peer, Tag, Comm];
                MpiIsend "MPI_Isend" Local, Status [IN, Count, Datatype, Peer, Tag, Comm, NewRequest];
                MpiIssend "MPI_Issend" Local, Status [IN, Count, Datatype, Peer, Tag, Comm, NewRequest];
                MpiIbsend "MPI_Ibsend" Local, Status [IN, Count, Datatype, Peer, Tag, Comm, NewRequest];
                MpiIrsend "MPI_Irsend" Local, Status [IN, Count, Datatype, Peer, Tag, Comm, NewRequest];
                MpiRecv "MPI_Recv" Local, Status [OUT, Count, Datatype, Peer, Tag, Comm];
                MpiIrecv "MPI_Irecv" Local, Status [OUT, Count, Datatype, Peer, Tag, Comm, NewRequest];
                MpiSendrecv "MPI_Sendrecv" Local, Status [IN, Count, Datatype, Peer, Tag, OUT, Count, Datatype, Other, Other, Comm];
                MpiSendrecvReplace "MPI_Sendrecv_replace" Local, Status [OUT, Count, Datatype, Peer, Tag, Other, Other, Comm];
                MpiMrecv "MPI_Mrecv" Local, Status [OUT, Count, Datatype];
                MpiProbe "MPI_Probe" Local, Status [Peer, Tag, Comm];
                MpiMprobe "MPI_Mprobe" Local, Status [Peer, Tag, Comm];
                MpiIprobe "MPI_Iprobe" Poll(Flag(3)), Status [Peer, Tag, Comm];
                MpiImprobe "MPI_Improbe" Poll(Flag(3)), Status [Peer, Tag, Comm];
                MpiSendInit "MPI_Send_init" Local, Status [Other, Other, Other, Peer, Tag, Comm];
                MpiRecvInit "MPI_Recv_init" Local, Status [Other, Other, Other, Peer, Tag, Comm];
                MpiStart "MPI_Start" Local, Status [];
                MpiStartall "MPI_Startall" Local, Status [];
                MpiCancel "MPI_Cancel" Local, Status [];
                MpiRequestFree "MPI_Request_free" Local, Status [];
                MpiBufferDetach "MPI_Buffer_detach" Local, Status [];
                MpiWait "MPI_Wait" Local, Status [Request];
                MpiWaitall "MPI_Waitall" Local, Status [Other, Requests];
                MpiWaitany "MPI_Waitany" Local, Status [Other, Requests];
                MpiWaitsome "MPI_Waitsome" Local, Status [Other, Requests];
                MpiTest "MPI_Test" Poll(Flag(1)), Status [Request];
                MpiRequestGetStatus "MPI_Request_get_status" Poll(Flag(1)), Status [InspectedRequest];
                MpiTestall "MPI_Testall" Poll(Flag(2)), Status [Other, Requests];
                MpiTestsome "MPI_Testsome" Poll(Flag(2)), Status [Other, Requests];
                MpiTestany "MPI_Testany" Poll(Flag(3)), Status [Other, Requests];
                MpiBarrier "MPI_Barrier" Collective, Status [Comm];
                MpiIbarrier "MPI_Ibarrier" Collective, Status [Comm, NewRequest];
                MpiBcast "MPI_Bcast" Collective, Status [OUT, Count, Datatype, Root, Comm];
                MpiIbcast "MPI_Ibcast" Collective, Status [OUT, Count, Datatype, Root, Comm, NewRequest];
                MpiReduce "MPI_Reduce" Collective, Status [IN, ROOT_OUT, Count, Datatype, Other, Root, Comm];
                MpiIreduce "MPI_Ireduce" Collective, Status [IN, ROOT_OUT, Count, Datatype, Other, Root, Comm, NewRequest];
                MpiAllreduce "MPI_Allreduce" Collective, Status [IN, OUT, Count, Datatype, Other, Comm];
                MpiIallreduce "MPI_Iallreduce" Collective, Status [IN, OUT, Count, Datatype, Other, Comm, NewRequest];
                MpiScan "MPI_Scan" Collective, Status [IN, OUT, Count, Datatype, Other, Comm];
                MpiIscan "MPI_Iscan" Collective, Status [IN, OUT, Count, Datatype, Other, Comm, NewRequest];
                MpiExscan "MPI_Exscan" Collective, Status [IN, OUT, Count, Datatype, Other, Comm];
                MpiIexscan "MPI_Iexscan" Collective, Status [IN, OUT, Count, Datatype, Other, Comm, NewRequest];
                MpiReduceScatterBlock "MPI_Reduce_scatter_block" Collective, Status [IN_EACH, OUT, Count, Datatype, Other, Comm];
                MpiIreduceScatterBlock "MPI_Ireduce_scatter_block" Collective, Status [IN_EACH, OUT, Count, Datatype, Other, Comm, NewRequest];
                MpiGather "MPI_Gather" Collective, Status [IN, Count, Datatype, ROOT_OUT_EACH, Count, Datatype, Root, Comm];
                MpiIgather "MPI_Igather" Collective, Status [IN, Count, Datatype, ROOT_OUT_EACH, Count, Datatype, Root, Comm, NewRequest];
                MpiScatter "MPI_Scatter" Collective, Status [ROOT_IN_EACH, Count, Datatype, OUT, Count, Datatype, Root, Comm];
                MpiIscatter "MPI_Iscatter" Collective, Status [ROOT_IN_EACH, Count, Datatype, OUT, Count, Datatype, Root, Comm, NewRequest];
                MpiAllgather "MPI_Allgather" Collective, Status [IN, Count, Datatype, OUT_EACH, Count, Datatype, Comm];
                MpiIallgather "MPI_Iallgather" Collective, Status [IN, Count, Datatype, OUT_EACH, Count, Datatype, Comm, NewRequest];
                MpiAlltoall "MPI_Alltoall" Collective, Status [IN_EACH, Count, Datatype, OUT_EACH, Count, Datatype, Comm];
                MpiIalltoall "MPI_Ialltoall" Collective, Status [IN_EACH, Count, Datatype, OUT_EACH, Count, Datatype, Comm, NewRequest];
                MpiGatherv "MPI_Gatherv" Collective, Status [IN, Count, Datatype, Other, Other, Other, Other, Other, Comm];
                MpiAllgatherv "MPI_Allgatherv" Collective, Status [IN, Count, Datatype, Other, Other, Other, Other, Comm];
                MpiScatterv "MPI_Scatterv" Collective, Status [Other, Other, Other, Other, OUT, Count, Datatype, Other, Comm];
                MpiAlltoallv "MPI_Alltoallv" Collective, Status [Other, Other, Other, Other, Other, Other, Other, Other, Comm];
                MpiAlltoallw "MPI_Alltoallw" Collective, Status [Other, Other, Other, Other, Other, Other, Other, Other, Comm];
                MpiReduceScatter "MPI_Reduce_scatter" Collective, Status [Other, Other, Other, Other, Other, Comm];
                MpiNeighborAllgather "MPI_Neighbor_allgather" Collective, Status [Other, Other, Other, Other, Other, Other, Comm];
                MpiNeighborAllgatherv "MPI_Neighbor_allgatherv" Collective, Status [Other, Other, Other, Other, Other, Other, Other, Comm];
                MpiNeighborAlltoall "MPI_Neighbor_alltoall" Collective, Status [Other, Other, Other, Other, Other, Other, Comm];
                MpiNeighborAlltoallv "MPI_Neighbor_alltoallv" Collective, Status [Other, Other, Other, Other, Other, Other, Other, Other, Comm];
                MpiCommDup "MPI_Comm_dup" Collective, Status [Comm, NewComm];
                MpiCommIdup "MPI_Comm_idup" Collective, Status [Comm, NewComm];
                MpiCommSplit "MPI_Comm_split" Collective, Status [Comm, Other, Other, NewComm];
                MpiCommSplitType "MPI_Comm_split_type" Collective, Status [Comm, Other, Other, Other, NewComm];
                MpiCommCreate "MPI_Comm_create" Collective, Status [Comm, Other, NewComm];
                MpiCommCreateGroup "MPI_Comm_create_group" Collective, Status [Other, Other, Other, NewComm];
                MpiCommCreateFromGroup "MPI_Comm_create_from_group" Collective, Status [Other, Other, Other, Other, NewComm];
                MpiCommFree "MPI_Comm_free" Collective, Status [];
                MpiCommDisconnect "MPI_Comm_disconnect" Collective, Status [];
                MpiIntercommCreate "MPI_Intercomm_create" Collective, Status [Comm, Other, Other, Other, Other, NewComm];
                MpiIntercommMerge "MPI_Intercomm_merge" Collective, Status [Comm, Other, NewComm];
                MpiCartCreate "MPI_Cart_create" Collective, Status [Comm, Other, Other, Other, Other, NewComm];
                MpiCartSub "MPI_Cart_sub" Collective, Status [Comm, Other, NewComm];
                MpiGraphCreate "MPI_Graph_create" Collective, Status [Comm, Other, Other, Other, Other, NewComm];
                MpiDistGraphCreate "MPI_Dist_graph_create" Collective, Status [Comm, Other, Other, Other, Other, Other, Other, Other, NewComm];
                MpiDistGraphCreateAdjacent "MPI_Dist_graph_create_adjacent" Collective, Status [Comm, Other, Other, Other, Other, Other, Other, Other, Other, NewComm];
                MpiFileOpen "MPI_File_open" Collective, Status [Comm];
                MpiFileClose "MPI_File_close" Collective, Status [];
                MpiFileSetView "MPI_File_set_view" Collective, Status [];
                MpiFileSync "MPI_File_sync" Collective, Status [];
                MpiFileReadAll "MPI_File_read_all" Collective, Status [Other, Other, Other, Other];
                MpiFileWriteAll "MPI_File_write_all" Collective, Status [Other, Other, Other, Other];
                MpiFileReadAtAll "MPI_File_read_at_all" Collective, Status [Other, Other, Other, Other, Other];
                MpiFileWriteAtAll "MPI_File_write_at_all" Collective, Status [Other, Other, Other, Other, Other];
                MpiTypeCommit "MPI_Type_commit" Local, Status [];
                MpiTypeFree "MPI_Type_free" Local, Status [];
                MpiFreeMem "MPI_Free_mem" Local, Status [];
                MpiAllocMem "MPI_Alloc_mem" Local, Status [Size];
                MpiWinCreate "MPI_Win_create" Collective, Status [Other, Other, Other, Other, Comm];
                MpiWinCreateDynamic "MPI_Win_create_dynamic" Collective, Status [Other, Comm];
                MpiWinFree "MPI_Win_free" Collective, Status [];
                MpiWinAllocate "MPI_Win_allocate" Collective, Status [Size, Other, Other, Comm];
                MpiWinAllocateShared "MPI_Win_allocate_shared" Collective, Status [Size, Other, Other, Comm];
                MpiPut "MPI_Put" Local, Status [IN, Count, Datatype, Peer, Other, Count, Datatype, Window];
                MpiGet "MPI_Get" Local, Status [OUT, Count, Datatype, Peer, Other, Count, Datatype, Window];
                MpiAccumulate "MPI_Accumulate" Local, Status [IN, Count, Datatype, Peer, Other, Count, Datatype, Other, Window];
                MpiRput "MPI_Rput" Local, Status [IN, Count, Datatype, Peer, Other, Count, Datatype, Other, NewRequest];
                MpiRget "MPI_Rget" Local, Status [OUT, Count, Datatype, Peer, Other, Count, Datatype, Other, NewRequest];
                MpiGetAccumulate "MPI_Get_accumulate" Local, Status [];
                MpiFetchAndOp "MPI_Fetch_and_op" Local, Status [];
                MpiCompareAndSwap "MPI_Compare_and_swap" Local, Status [];
                MpiWinFence "MPI_Win_fence" Collective, Status [Other, SyncedWindow];
                MpiWinLock "MPI_Win_lock" Local, Status [Other, Peer];
                MpiWinLockAll "MPI_Win_lock_all" Local, Status [];
                MpiWinPost "MPI_Win_post" Local, Status [];
                MpiWinStart "MPI_Win_start" Local, Status [];
                MpiWinWait "MPI_Win_wait" Local, Status [];
                MpiWinTest "MPI_Win_test" Poll(Flag(1)), Status [];
                MpiWinUnlock "MPI_Win_unlock" Local, Status [Peer, SyncedWindow];
                MpiWinFlush "MPI_Win_flush" Local, Status [Peer, SyncedWindow];
                MpiWinFlushLocal "MPI_Win_flush_local" Local, Status [Peer, SyncedWindow];
                MpiWinUnlockAll "MPI_Win_unlock_all" Local, Status [SyncedWindow];
                MpiWinFlushAll "MPI_Win_flush_all" Local, Status [SyncedWindow];
                MpiWinFlushLocalAll "MPI_Win_flush_local_all" Local, Status [SyncedWindow];
                MpiWinComplete "MPI_Win_complete" Local, Status [SyncedWindow];
            }
            Cuda {
                CuMemAlloc "cuMemAlloc" Driver, Status [NewDeviceBuffer, Size];
                CuMemAllocManaged "cuMemAllocManaged" Driver, Status [NewDeviceBuffer, Size];
                CuMemFree "cuMemFree" Driver, Status [];
                CuMemAllocHost "cuMemAllocHost" Driver, Status [NewHostBuffer, Size];
                CuMemHostAlloc "cuMemHostAlloc" Driver, Status [NewHostBuffer, Size];
                CuMemFreeHost "cuMemFreeHost" Driver, Status [];
                CuMemHostRegister "cuMemHostRegister" Driver, Status [];
                CuMemHostUnregister "cuMemHostUnregister" Driver, Status [];
                CuIpcGetMemHandle "cuIpcGetMemHandle" Driver, Status [];
                CuIpcOpenMemHandle "cuIpcOpenMemHandle" Driver, Status [];
                CuIpcCloseMemHandle "cuIpcCloseMemHandle" Driver, Status [];
            }
            CudaRuntime {
                CudaMalloc "cudaMalloc" Driver, Status [NewDeviceBuffer, Size];
                CudaMallocManaged "cudaMallocManaged" Driver, Status [NewDeviceBuffer, Size];
                CudaFree "cudaFree" Driver, Status [];
                CudaMallocHost "cudaMallocHost" Driver, Status [NewHostBuffer, Size];
                CudaHostAlloc "cudaHostAlloc" Driver, Status [NewHostBuffer, Size];
                CudaFreeHost "cudaFreeHost" Driver, Status [];
                CudaHostRegister "cudaHostRegister" Driver, Status [];
                CudaHostUnregister "cudaHostUnregister" Driver, Status [];
                CudaIpcGetMemHandle "cudaIpcGetMemHandle" Driver, Status [];
                CudaIpcOpenMemHandle "cudaIpcOpenMemHandle" Driver, Status [];
                CudaIpcCloseMemHandle "cudaIpcCloseMemHandle" Driver, Status [];
            }
            Hip {
                HipMalloc "hipMalloc" Driver, Status [NewDeviceBuffer, Size];
                HipMallocManaged "hipMallocManaged" Driver, Status [NewDeviceBuffer, Size];
                HipFree "hipFree" Driver, Status [];
                HipHostMalloc "hipHostMalloc" Driver, Status [NewHostBuffer, Size];
                HipHostAlloc "hipHostAlloc" Driver, Status [NewHostBuffer, Size];
                HipMallocHost "hipMallocHost" Driver, Status [NewHostBuffer, Size];
                HipMemAllocHost "hipMemAllocHost" Driver, Status [NewHostBuffer, Size];
                HipHostFree "hipHostFree" Driver, Status [];
                HipFreeHost "hipFreeHost" Driver, Status [];
                HipHostRegister "hipHostRegister" Driver, Status [];
                HipHostUnregister "hipHostUnregister" Driver, Status [];
                HipDeviceReset "hipDeviceReset" Driver, Status [];
                HipIpcGetMemHandle "hipIpcGetMemHandle" Driver, Status [];
                HipIpcOpenMemHandle "hipIpcOpenMemHandle" Driver, Status [];
                HipIpcCloseMemHandle "hipIpcCloseMemHandle" Driver, Status [];
            }
            // Not its allocator, whose imports UCX redirects to learn which memory is a GPU's.
            Hsa {
                HsaAmdIpcMemoryCreate "hsa_amd_ipc_memory_create" Driver, Status [];
                HsaAmdIpcMemoryAttach "hsa_amd_ipc_memory_attach" Driver, Status [];
                HsaAmdIpcMemoryDetach "hsa_amd_ipc_memory_detach" Driver, Status [];
            }
            Ascend {
                SmemShmInit "smem_shm_init" Start, Status [];
                SmemShmUninit "smem_shm_uninit" Finish, Nothing [];
                SmemShmCreate "smem_shm_create" Collective, Pointer [Other, Other, Other, Size];
                SmemShmDestroy "smem_shm_destroy" Local, Status [];
                SmemShmControlBarrier "smem_shm_control_barrier" Collective, Status [];
                AclshmemxGetUniqueid "aclshmemx_get_uniqueid" Start, Status [];
                AclshmemxSetAttrUniqueidArgs "aclshmemx_set_attr_uniqueid_args" Local, Status [Other, Other, Size];
                AclshmemxInitAttr "aclshmemx_init_attr" Start, Status [];
                AclshmemFinalize "aclshmem_finalize" Finish, Status [];
                AclshmemMalloc "aclshmem_malloc" SymmetricAlloc, Pointer [Size];
                AclshmemCalloc "aclshmem_calloc" SymmetricAlloc, Pointer [Elements(1), Size];
                AclshmemAlign "aclshmem_align" SymmetricAlloc, Pointer [Other, Size];
                AclshmemxMalloc "aclshmemx_malloc" SymmetricAlloc, Pointer [Size];
                AclshmemFree "aclshmem_free" Collective, Nothing [];
                AclshmemBarrierAll "aclshmem_barrier_all" Collective, Nothing [];
                AclshmemPutmem "aclshmem_putmem" Local, Nothing [Other, Other, Other, Peer];
                AclshmemGetmem "aclshmem_getmem" Local, Nothing [Other, Other, Other, Peer];
                AclshmemxSetRdmaConfig "aclshmemx_set_rdma_config" Local, Status [Other, Count];
                AclshmemxSetSdmaConfig "aclshmemx_set_sdma_config" Local, Status [Other, Count];
                HcclGetRootInfo "HcclGetRootInfo" Start, Status [];
                HcclCommInitRootInfo "HcclCommInitRootInfo" Start, Status [];
                HcclCommInitRootInfoConfig "HcclCommInitRootInfoConfig" Start, Status [];
                HcclCommInitClusterInfo "HcclCommInitClusterInfo" Start, Status [];
                HcclCommDestroy "HcclCommDestroy" Finish, Status [];
                HcclBarrier "HcclBarrier" Collective, Status [];
                HcclAllReduce "HcclAllReduce" Collective, Status [IN, OUT, Elements(1)];
                HcclAllGather "HcclAllGather" Collective, Status [];
                HcclReduceScatter "HcclReduceScatter" Collective, Status [];
                HcclAlltoAll "HcclAlltoAll" Collective, Status [];
                HcclBroadcast "HcclBroadcast" Collective, Status [Other, Other, Other, Root];
                HcclSend "HcclSend" Local, Status [Other, Other, Other, Peer];
                HcclRecv "HcclRecv" Local, Status [Other, Other, Other, Peer];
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
            Nccl {
                NcclGetUniqueId "ncclGetUniqueId" Start, Status [];
                NcclCommInitRank "ncclCommInitRank" Start, Status [Other, Count];
                NcclCommInitRankConfig "ncclCommInitRankConfig" Start, Status [Other, Count];
                NcclCommInitAll "ncclCommInitAll" Start, Status [];
                NcclCommDestroy "ncclCommDestroy" Finish, Status [];
                NcclCommGetAsyncError "ncclCommGetAsyncError" Poll(State(1)), Status [];
                NcclGroupEnd "ncclGroupEnd" Local, Status [];
                NcclAllReduce "ncclAllReduce" Collective, Status [IN, OUT, Elements(1)];
                NcclAllGather "ncclAllGather" Collective, Status [IN, OUT, Elements(1)];
                NcclReduceScatter "ncclReduceScatter" Collective, Status [IN, OUT, Elements(1)];
                NcclBroadcast "ncclBroadcast" Collective, Status [IN, OUT, Elements(1)];
                NcclReduce "ncclReduce" Collective, Status [IN, OUT, Elements(1)];
                NcclSend "ncclSend" Local, Status [IN, Elements(1), Other, Peer];
                NcclRecv "ncclRecv" Local, Status [OUT, Elements(1), Other, Peer];
            }
            OpenShmem {
                ShmemInit "shmem_init" Start, Nothing [];
                ShmemInitThread "shmem_init_thread" Start, Status [];
                ShmemFinalize "shmem_finalize" Finish, Nothing [];
                ShmemGlobalExit "shmem_global_exit" Abort, Nothing [];
                ShmemMalloc "shmem_malloc" SymmetricAlloc, Pointer [Size];
                ShmemCalloc "shmem_calloc" SymmetricAlloc, Pointer [Elements(1), Size];
                ShmemAlign "shmem_align" SymmetricAlloc, Pointer [Other, Size];
                ShmemRealloc "shmem_realloc" SymmetricAlloc, Pointer [Other, Size];
                ShmemFree "shmem_free" Collective, Nothing [];
                ShmemBarrierAll "shmem_barrier_all" Collective, Nothing [];
                ShmemBarrier "shmem_barrier" Collective, Nothing [];
                ShmemSyncAll "shmem_sync_all" Collective, Nothing [];
                ShmemQuiet "shmem_quiet" Local, Nothing [];
                ShmemFence "shmem_fence" Local, Nothing [];
                ShmemIntWaitUntil "shmem_int_wait_until" Local, Nothing [];
                ShmemLongWaitUntil "shmem_long_wait_until" Local, Nothing [];
                ShmemShortWaitUntil "shmem_short_wait_until" Local, Nothing [];
                ShmemLonglongWaitUntil "shmem_longlong_wait_until" Local, Nothing [];
                ShmemUintWaitUntil "shmem_uint_wait_until" Local, Nothing [];
                ShmemUlongWaitUntil "shmem_ulong_wait_until" Local, Nothing [];
                ShmemUlonglongWaitUntil "shmem_ulonglong_wait_until" Local, Nothing [];
                ShmemInt32WaitUntil "shmem_int32_wait_until" Local, Nothing [];
                ShmemInt64WaitUntil "shmem_int64_wait_until" Local, Nothing [];
                ShmemUint32WaitUntil "shmem_uint32_wait_until" Local, Nothing [];
                ShmemUint64WaitUntil "shmem_uint64_wait_until" Local, Nothing [];
                ShmemSizeWaitUntil "shmem_size_wait_until" Local, Nothing [];
                ShmemSync "shmem_sync" Collective, Nothing [];
                StartPes "start_pes" Start, Nothing [];
                Shmalloc "shmalloc" SymmetricAlloc, Pointer [Size];
                Shmemalign "shmemalign" SymmetricAlloc, Pointer [Other, Size];
                Shrealloc "shrealloc" SymmetricAlloc, Pointer [Other, Size];
                Shfree "shfree" Collective, Nothing [];
                ShmemSetLock "shmem_set_lock" Local, Nothing [];
                ShmemClearLock "shmem_clear_lock" Local, Nothing [];
                ShmemPutmem "shmem_putmem" Local, Nothing [Other, IN, Size, Peer];
                ShmemPutmemNbi "shmem_putmem_nbi" Local, Nothing [Other, IN, Size, Peer];
                ShmemGetmem "shmem_getmem" Local, Nothing [OUT, Other, Size, Peer];
                ShmemGetmemNbi "shmem_getmem_nbi" Local, Nothing [Other, Other, Other, Peer];
                ShmemCharPut "shmem_char_put" Local, Nothing [Other, IN, Elements(1), Peer];
                ShmemCharGet "shmem_char_get" Local, Nothing [OUT, Other, Elements(1), Peer];
                ShmemIntPut "shmem_int_put" Local, Nothing [Other, IN, Elements(4), Peer];
                ShmemIntGet "shmem_int_get" Local, Nothing [OUT, Other, Elements(4), Peer];
                ShmemLongPut "shmem_long_put" Local, Nothing [Other, IN, Elements(8), Peer];
                ShmemLongGet "shmem_long_get" Local, Nothing [OUT, Other, Elements(8), Peer];
                ShmemFloatPut "shmem_float_put" Local, Nothing [Other, IN, Elements(4), Peer];
                ShmemFloatGet "shmem_float_get" Local, Nothing [OUT, Other, Elements(4), Peer];
                ShmemDoublePut "shmem_double_put" Local, Nothing [Other, IN, Elements(8), Peer];
                ShmemDoubleGet "shmem_double_get" Local, Nothing [OUT, Other, Elements(8), Peer];
                ShmemPut32 "shmem_put32" Local, Nothing [Other, IN, Elements(4), Peer];
                ShmemGet32 "shmem_get32" Local, Nothing [OUT, Other, Elements(4), Peer];
                ShmemPut64 "shmem_put64" Local, Nothing [Other, IN, Elements(8), Peer];
                ShmemGet64 "shmem_get64" Local, Nothing [OUT, Other, Elements(8), Peer];
                ShmemIntP "shmem_int_p" Local, Nothing [Other, Other, Peer];
                ShmemLongP "shmem_long_p" Local, Nothing [Other, Other, Peer];
                ShmemIntG "shmem_int_g" Local, Nothing [Other, Peer];
                ShmemLongG "shmem_long_g" Local, Nothing [Other, Peer];
                ShmemBroadcast32 "shmem_broadcast32" Collective, Nothing [];
                ShmemBroadcast64 "shmem_broadcast64" Collective, Nothing [];
                ShmemFcollect32 "shmem_fcollect32" Collective, Nothing [];
                ShmemFcollect64 "shmem_fcollect64" Collective, Nothing [];
                ShmemIntSumToAll "shmem_int_sum_to_all" Collective, Nothing [];
                ShmemLongSumToAll "shmem_long_sum_to_all" Collective, Nothing [];
                ShmemDoubleSumToAll "shmem_double_sum_to_all" Collective, Nothing [];
            }
        }
    };
}
