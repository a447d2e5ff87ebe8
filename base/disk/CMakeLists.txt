tl_layer(tl_disk USES tl_base)
target_link_libraries(tl_disk PRIVATE PkgConfig::LMDB)
