add_subdirectory(puppets/c)
add_dependencies(e2e_tests conformance_puppet)
