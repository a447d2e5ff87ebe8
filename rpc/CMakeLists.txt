tl_layer(tl_wire USES tl_base PkgConfig::MSGPACK)
add_subdirectory(client)
add_subdirectory(server)
add_subdirectory(pg)
