tl_layer(tl_node USES tl_timeline tl_raft tl_history tl_gateway PkgConfig::OPENSSL)
add_subdirectory(monitor)
add_subdirectory(proxy)
add_subdirectory(server)
