add_executable(counting-server counting_server.c)
target_link_libraries(counting-server PRIVATE tl_wire)
set_target_properties(counting-server PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(history-store history_store.c)
target_link_libraries(history-store PRIVATE tl_history tl_sql)
set_target_properties(history-store PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(delay-relay delay_relay.c)
target_link_libraries(delay-relay PRIVATE tl_msgpack)
set_target_properties(delay-relay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(redis-load redis_load.c)
target_link_libraries(redis-load PRIVATE tl_cli_bench)
set_target_properties(redis-load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
