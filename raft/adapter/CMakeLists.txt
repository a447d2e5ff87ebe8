tl_layer(tl_raft_adapter USES tl_raft_storage)
target_link_libraries(tl_raft_adapter PRIVATE PkgConfig::RAFT)
