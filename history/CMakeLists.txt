tl_layer(tl_history USES tl_api)
target_link_libraries(tl_history PRIVATE tl_disk PkgConfig::LMDB PkgConfig::XXHASH Threads::Threads)
