// The calls of NCCL, and of RCCL, which uses the same names.

calls! {
    [DeviceBuffers] {
        NcclGetUniqueId "ncclGetUniqueId" Start, Status [];
        NcclCommInitRank "ncclCommInitRank" Start, Status [NewGroup, Count];
        NcclCommInitRankConfig "ncclCommInitRankConfig" Start, Status [NewGroup, Count];
        NcclCommInitAll "ncclCommInitAll" Start, Status [];
        NcclCommDestroy "ncclCommDestroy" Finish, Status [];
        NcclCommGetAsyncError "ncclCommGetAsyncError" Poll(State(1)), Status [];
        NcclGroupEnd "ncclGroupEnd" Local, Status [];
        NcclAllReduce "ncclAllReduce" Collective, Status [IN, OUT, Elements(1), Other, Other, Group];
        NcclAllGather "ncclAllGather" Collective, Status [IN, OUT, Elements(1), Other, Group];
        NcclReduceScatter "ncclReduceScatter" Collective, Status [IN, OUT, Elements(1), Other, Other, Group];
        NcclBroadcast "ncclBroadcast" Collective, Status [IN, OUT, Elements(1), Other, Other, Group];
        NcclReduce "ncclReduce" Collective, Status [IN, OUT, Elements(1), Other, Other, Other, Group];
        NcclSend "ncclSend" Local, Status [IN, Elements(1), Other, Peer];
        NcclRecv "ncclRecv" Local, Status [OUT, Elements(1), Other, Peer];
    }
}
