tl_layer(tl_raft USES tl_base tl_disk tl_net)
target_link_libraries(tl_raft
  PRIVATE PkgConfig::RAFT PkgConfig::EVENT PkgConfig::LMDB PkgConfig::XXHASH Threads::Threads)
