// The calls of OpenSHMEM whose arguments are described by hand. The rest are in `standard_calls.rs`.

calls! {
    [RemoteWrites] {
        ShmemInit "shmem_init" Start, Nothing [];
        ShmemInitThread "shmem_init_thread" Start, Status [];
        ShmemFinalize "shmem_finalize" Finish, Nothing [];
        ShmemGlobalExit "shmem_global_exit" Abort, Nothing [];
        ShmemMalloc "shmem_malloc" SymmetricAlloc, Pointer [Size];
        ShmemCalloc "shmem_calloc" SymmetricAlloc, Pointer [Elements(1), Size];
        ShmemAlign "shmem_align" SymmetricAlloc, Pointer [Other, Size];
        ShmemRealloc "shmem_realloc" SymmetricAlloc, Pointer [Other, Size];
        ShmemFree "shmem_free" SymmetricFree, Nothing [];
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
        Shfree "shfree" SymmetricFree, Nothing [];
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
