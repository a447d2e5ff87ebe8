add_library(tl_client_stage STATIC stage.c)
target_include_directories(tl_client_stage PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(tl_client_stage PUBLIC tl_client PkgConfig::CMOCKA)

tl_unit_tests(USES tl_client_stage)
