tl_layer(tl_client USES tl_api tl_wire tl_net)
# The parser says which statements may be repeated. 
target_link_libraries(tl_client PRIVATE tl_sql)

# Programs write <tideline.h>, as they do once it is installed.
set(public ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${public})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tideline.h ${public}/tideline.h SYMBOLIC)
target_include_directories(tl_client PUBLIC ${public})

# The same objects make the shared library. Only names marked TL_API are visible in it.
add_library(tideline_shared SHARED $<TARGET_OBJECTS:tl_client>)
target_link_libraries(tideline_shared PRIVATE tl_sql tl_oracle tl_wire tl_net)
# A look-up's thread may outlive its client, so dlclose() must leave the code in place.
target_link_options(tideline_shared PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(tideline_shared INTERFACE $<BUILD_INTERFACE:${public}>
                                                     $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(tideline_shared PROPERTIES
  OUTPUT_NAME tideline EXPORT_NAME tideline LINKER_LANGUAGE C
  VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(${PROJECT_SOURCE_DIR}/cmake/Install.cmake)
