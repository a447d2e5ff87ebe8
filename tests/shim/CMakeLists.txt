# It is preloaded into release builds too, which have no sanitizer's runtime.
add_library(disk_faults MODULE disk_faults.c)
set_target_properties(disk_faults PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "" PREFIX ""
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(disk_faults PRIVATE ${CMAKE_DL_LIBS})
