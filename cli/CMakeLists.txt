tl_layer(tl_cli USES tl_node tl_client tl_sql PkgConfig::EDIT PkgConfig::INIH PkgConfig::JANSSON
         Threads::Threads)
get_target_property(sources tl_cli SOURCES)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
set_target_properties(tl_cli PROPERTIES SOURCES "${sources}")

add_executable(tideline main.c)
target_link_libraries(tideline PRIVATE tl_cli)
set_target_properties(tideline PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS tideline)
