tl_layer(tl_raft_storage USES tl_raft_core tl_disk)
target_link_libraries(tl_raft_storage
  PRIVATE PkgConfig::EVENT PkgConfig::LMDB PkgConfig::XXHASH Threads::Threads)
