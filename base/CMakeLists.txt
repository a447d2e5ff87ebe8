tl_layer(tl_base USES Threads::Threads)
target_include_directories(tl_base SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
