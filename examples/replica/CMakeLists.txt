cmake_minimum_required(VERSION 3.21)
project(replica C)

find_package(tideline 0.1 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PQ REQUIRED IMPORTED_TARGET libpq)

foreach(program report session)
  add_executable(replica_${program} ${program}.c branch.c common.c)
  target_link_libraries(replica_${program} PRIVATE tideline::tideline PkgConfig::PQ)
endforeach()
