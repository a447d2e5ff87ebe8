cmake_minimum_required(VERSION 3.21)
project(bank C)

find_package(tideline 0.1 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LMDB REQUIRED IMPORTED_TARGET lmdb)

add_executable(bank bank.c store.c)
target_link_libraries(bank PRIVATE tideline::tideline PkgConfig::LMDB)
