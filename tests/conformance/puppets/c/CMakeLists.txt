add_executable(conformance_puppet puppet.c orders.c answers.c)
target_link_libraries(conformance_puppet PRIVATE tideline_shared PkgConfig::EVENT PkgConfig::JANSSON)
