// The calls of HCCL.

calls! {
    [DeviceBuffers] {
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
    }
}
