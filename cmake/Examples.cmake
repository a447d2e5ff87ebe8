# Each folder in examples/ is a project of its own, for the installed library. Building them here
# too gives them this tree's warnings and linters. Their find_package(tideline) finds an empty
# package, since the target exists already.
set(tideline_DIR ${PROJECT_BINARY_DIR}/examples/package)
file(CONFIGURE OUTPUT ${tideline_DIR}/tideline-config.cmake CONTENT "")
file(COPY ${PROJECT_BINARY_DIR}/package/tideline-config-version.cmake DESTINATION ${tideline_DIR})
add_library(tideline::tideline ALIAS tideline_shared)

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*/CMakeLists.txt)
foreach(example ${examples})
  cmake_path(GET example PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
