pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# tl_unit_tests([USES targets...]) makes a cmocka program of each test_*.c in the current folder.
function(tl_unit_tests)
  cmake_parse_arguments(TESTS "" "" "USES" ${ARGN})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB sources CONFIGURE_DEPENDS test_*.c)
  foreach(source ${sources})
    cmake_path(GET source STEM stem)
    string(REGEX REPLACE "^test" "test_${folder}" name ${stem})
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
    target_link_libraries(${name} PRIVATE ${TESTS_USES} PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endfunction()

# Each folder belongs to a part of scripts/test. Its tests get the part as their label, and the
# target PART_tests builds its programs.
add_custom_target(unit_tests)
add_custom_target(raft_tests)
add_custom_target(e2e_tests)
add_dependencies(e2e_tests tideline counting-server delay-relay history-store redis-load)

file(GLOB suites RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
     */CMakeLists.txt unit/*/CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
  if(folder STREQUAL fuzz)
    continue() # scripts/fuzz builds and runs these
  elseif(folder MATCHES "^(fake_hosts|simulation|unit/raft)$")
    set(part raft)
  elseif(folder MATCHES "^(conformance|library|preload|shim)$")
    set(part e2e)
  else()
    set(part unit)
  endif()
  set_property(DIRECTORY ${folder} PROPERTY LABELS ${part})
  get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
  if(targets)
    add_dependencies(${part}_tests ${targets})
  endif()
endforeach()
