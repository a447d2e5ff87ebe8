add_library(raft_fixtures STATIC cluster.c script.c site.c)
target_include_directories(raft_fixtures PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(raft_fixtures
  PUBLIC tl_sim PkgConfig::EVENT PkgConfig::XXHASH PkgConfig::CMOCKA)

tl_unit_tests(USES raft_fixtures)

add_test(NAME test_raft_library_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${CMAKE_CURRENT_BINARY_DIR}/refused
          -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_C_COMPILER}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/refuses_other_version.cmake)
