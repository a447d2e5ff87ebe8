# scripts/jepsen compiles its own, against the release build. This one gets the tree's warnings and
# linters.
add_executable(jepsen_driver driver.c)
target_link_libraries(jepsen_driver PRIVATE tideline_shared Threads::Threads)
