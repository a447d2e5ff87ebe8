tl_layer(tl_raft_core USES tl_base)
target_link_libraries(tl_raft_core PRIVATE PkgConfig::XXHASH)
set_source_files_properties(versions.c PROPERTIES COMPILE_DEFINITIONS
  TL_VERSION_NUMBERS=${PROJECT_VERSION_MAJOR},${PROJECT_VERSION_MINOR},${PROJECT_VERSION_PATCH})

# libraft's header is on the system's path, so this one hides it from every user but the adapter.
file(CONFIGURE OUTPUT fence/raft.h CONTENT "#error only raft/adapter/ may include raft.h\n")
target_include_directories(tl_raft_core PUBLIC
  $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,tl_raft_adapter>>:${CMAKE_CURRENT_BINARY_DIR}/fence>)
