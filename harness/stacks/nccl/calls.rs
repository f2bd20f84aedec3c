// The calls of NCCL, and of RCCL, which uses the same names.

calls! {
    [DeviceBuffers] {
        NcclGetUniqueId "ncclGetUniqueId" Start, Status [];
        NcclCommInitRank "ncclCommInitRank" Start, Status [NewGroup, Count, UniqueId];
        NcclCommInitRankConfig "ncclCommInitRankConfig" Start, Status [NewGroup, Count, UniqueId];
        NcclCommInitRankScalable "ncclCommInitRankScalable" Start, Status [NewGroup, Count];
        NcclCommInitAll "ncclCommInitAll" Start, Status [NewGroups];
        NcclCommSplit "ncclCommSplit" Collective, Status [Group, Color, Other, NewGroup];
        NcclCommFinalize "ncclCommFinalize" Finish, Status [Group];
        NcclCommDestroy "ncclCommDestroy" Finish, Status [Group];
        NcclCommAbort "ncclCommAbort" Finish, Status [Group];
        NcclCommGetAsyncError "ncclCommGetAsyncError" Poll(State(1)), Status [];
        NcclAllReduce "ncclAllReduce" Collective, Status [IN, OUT, Elements(1), DatatypeCode, OperationCode, Group];
        NcclAllGather "ncclAllGather" Collective, Status [IN, OUT, Elements(1), DatatypeCode, Group];
        NcclReduceScatter "ncclReduceScatter" Collective, Status [IN, OUT, Elements(1), DatatypeCode, OperationCode, Group];
        NcclBroadcast "ncclBroadcast" Collective, Status [ROOT_IN, OUT, Elements(1), DatatypeCode, Root, Group];
        NcclBcast "ncclBcast" Collective, Status [OUT, Elements(1), DatatypeCode, Root, Group];
        NcclReduce "ncclReduce" Collective, Status [IN, ROOT_OUT, Elements(1), DatatypeCode, OperationCode, Root, Group];
        NcclAlltoAll "ncclAlltoAll" Collective, Status [IN, OUT, Elements(1), DatatypeCode, Group];
        NcclAllToAll "ncclAllToAll" Collective, Status [IN, OUT, Elements(1), DatatypeCode, Group];
        NcclGather "ncclGather" Collective, Status [IN, ROOT_OUT, Elements(1), DatatypeCode, Root, Group];
        NcclScatter "ncclScatter" Collective, Status [ROOT_IN_EACH, OUT, Elements(1), DatatypeCode, Root, Group];
        NcclSend "ncclSend" Local, Status [IN, Elements(1), DatatypeCode, Peer, Group];
        NcclRecv "ncclRecv" Local, Status [OUT, Elements(1), DatatypeCode, Peer, Group];
    }
    [StartsBatch] {
        NcclGroupStart "ncclGroupStart" Local, Status [];
    }
    [DeviceBuffers, EndsBatch] {
        NcclGroupEnd "ncclGroupEnd" Local, Status [];
    }
}
