tl_layer(tl_base)
target_include_directories(tl_base SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
