cmake_minimum_required(VERSION 3.21)
project(tideline VERSION 0.1.0 LANGUAGES C)

option(TIDELINE_TESTS "Build the tests, and the switches that remove safety mechanisms" OFF)
option(TIDELINE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TIDELINE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE TL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
                    -Wformat=2 -Wno-format-nonliteral -Wvla)
if(TIDELINE_WERROR)
  add_compile_options(-Werror)
endif()
if(TIDELINE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(TIDELINE_TESTS)
  add_compile_definitions(TL_SABOTAGE)
endif()

# A request crosses a dozen small files, and calls between them were a third of its cost.
if(NOT TIDELINE_TESTS AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Layer.cmake)

foreach(folder base net auth disk oracle timeline history raft sql rpc node cli bench packaging)
  add_subdirectory(${folder})
endforeach()

if(TIDELINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(jepsen/library)
  include(cmake/Examples.cmake)
endif()
