tl_layer(tl_raft_transport USES tl_raft_core tl_net)
target_link_libraries(tl_raft_transport PRIVATE PkgConfig::EVENT)
