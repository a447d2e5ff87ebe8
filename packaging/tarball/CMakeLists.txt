# The target `tarball` links the program again, with every library but glibc inside, and packs it.
add_executable(tideline_standalone EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/cli/main.c authorities.c)
set_target_properties(tideline_standalone PROPERTIES STANDALONE ON)
target_link_libraries(tideline_standalone PRIVATE $<TARGET_PROPERTY:tideline,LINK_LIBRARIES>)
target_link_options(tideline_standalone PRIVATE LINKER:--wrap=X509_get_default_cert_file
                    LINKER:-Map=${CMAKE_CURRENT_BINARY_DIR}/tideline_standalone.map)

add_custom_target(tarball
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pack.sh ${PROJECT_BINARY_DIR}
          $<TARGET_FILE:tideline_standalone>
          tideline-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}
  DEPENDS tideline tideline_standalone)
