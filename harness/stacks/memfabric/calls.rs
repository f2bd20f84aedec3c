// The calls of MemFabric.

calls! {
    [] {
        SmemShmInit "smem_shm_init" Start, Status [];
        SmemShmUninit "smem_shm_uninit" Finish, Nothing [];
        SmemShmCreate "smem_shm_create" Collective, Pointer [Other, Other, Other, Size];
        SmemShmDestroy "smem_shm_destroy" Local, Status [];
        SmemShmControlBarrier "smem_shm_control_barrier" Collective, Status [];
    }
}
