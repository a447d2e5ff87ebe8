# These need clang and the `fuzz` preset's coverage, so only scripts/fuzz builds them.
add_library(tl_fuzz OBJECT EXCLUDE_FROM_ALL input.c stand.c)
target_link_libraries(tl_fuzz PUBLIC tl_sim tl_node)

foreach(name history link parse_sql parse_text parse_wire peer pg rpc sql store zone)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE tl_fuzz)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(fuzz_history PRIVATE history_shelf)
target_link_libraries(fuzz_link PRIVATE tl_proxy)
target_link_libraries(fuzz_parse_text PRIVATE tl_http)
