tl_layer(tl_frontend USES tl_rpc_server tl_pg)

# The engine shares a layer with the requests and replies, so its header is hidden from this one.
file(CONFIGURE OUTPUT hidden/timeline/engine.h CONTENT "#error use rpc/frontend/backend.h\n")
target_include_directories(tl_frontend BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/hidden)
