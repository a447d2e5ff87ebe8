# They are preloaded into release builds too, which have no sanitizer's runtime.
foreach(shim disk_faults names suspension taken_ports)
  add_library(${shim} MODULE ${shim}.c)
  set_target_properties(${shim} PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "" PREFIX ""
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(${shim} PRIVATE ${CMAKE_DL_LIBS})
endforeach()
