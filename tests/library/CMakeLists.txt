# test_library.py runs these three against a cluster. They link the library that users get.
add_executable(library_every_call every_call.c)
target_include_directories(library_every_call PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(library_every_call PRIVATE tideline_shared PkgConfig::EVENT PkgConfig::CMOCKA)

add_executable(library_under_faults under_faults.c)
target_link_libraries(library_under_faults PRIVATE tideline_shared tl_base PkgConfig::EVENT
                                                   Threads::Threads)

add_executable(library_session session.c)
target_link_libraries(library_session PRIVATE tideline_shared tl_base Threads::Threads)

add_executable(library_puppet puppet.c)
target_link_libraries(library_puppet PRIVATE tideline_shared)

# kept/ has the first release's header, which is never rewritten.
add_executable(library_first_release first_release.c)
target_include_directories(library_first_release BEFORE PRIVATE kept)
target_link_libraries(library_first_release PRIVATE tideline_shared)

# Only compiled here: its test links it with the last release's library.
add_library(library_released_client OBJECT released_client.c)
target_include_directories(library_released_client PRIVATE kept)

add_executable(library_times times.c)
target_link_libraries(library_times PRIVATE tideline_shared)

add_library(library_domain_types OBJECT domain_types.c)
target_link_libraries(library_domain_types PRIVATE tideline_shared)

# Warnings are off, so only an error stops the compiler.
set(compile ${CMAKE_C_COMPILER} -std=c11 -w -fsyntax-only -I${PROJECT_BINARY_DIR}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/domain_types.c)
add_test(NAME domain_types_unmixed_compile COMMAND ${compile})
foreach(mix ARGUMENT COMPARISON RESULT DOMAIN)
  string(TOLOWER domain_types_mixed_in_${mix}_do_not_compile name)
  add_test(NAME ${name} COMMAND ${compile} -DMIX_${mix})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "error:[^\n]*incompatible type")
endforeach()
