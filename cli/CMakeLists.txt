# The small commands, and what all commands share. The larger ones have a folder each.
tl_layer(tl_cli USES tl_server tl_client tl_sql PkgConfig::JANSSON)
get_target_property(sources tl_cli SOURCES)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
set_target_properties(tl_cli PROPERTIES SOURCES "${sources}")

add_subdirectory(backup)
add_subdirectory(bench)
add_subdirectory(shell)

add_executable(tideline main.c)
target_link_libraries(tideline PRIVATE tl_cli_backup tl_cli_bench tl_cli_shell)
set_target_properties(tideline PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS tideline)
