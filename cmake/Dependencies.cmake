find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

include(${CMAKE_CURRENT_LIST_DIR}/Raft.cmake)

pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET libevent_core>=2.1)
pkg_check_modules(EVENT_HTTP REQUIRED IMPORTED_TARGET libevent_core libevent_extra libevent_openssl)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)
pkg_check_modules(LMDB REQUIRED IMPORTED_TARGET lmdb)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(IDN REQUIRED IMPORTED_TARGET libidn)

# The archive where there is one, since the shared library's name differs between Debian 12 and 13.
# Debian 13's pkg-config file for it has a relative includedir, which CMake refuses.
find_library(MSGPACK_LIBRARY NAMES libmsgpack-c.a libmsgpackc.a msgpack-c msgpackc REQUIRED)
find_path(MSGPACK_INCLUDE_DIR msgpack.h REQUIRED)
add_library(msgpack UNKNOWN IMPORTED)
set_target_properties(msgpack PROPERTIES IMPORTED_LOCATION ${MSGPACK_LIBRARY}
                                         INTERFACE_INCLUDE_DIRECTORIES ${MSGPACK_INCLUDE_DIR})

find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)

# A program with the property STANDALONE takes these libraries from their archives, in one group.
set(static_names md) # libbsd needs it, and libedit.pc does not say
foreach(name EDIT EVENT EVENT_HTTP IDN JANSSON LMDB OPENSSL XXHASH)
  list(APPEND static_names ${${name}_STATIC_LIBRARIES})
  get_target_property(shared PkgConfig::${name} INTERFACE_LINK_LIBRARIES)
  set_property(TARGET PkgConfig::${name} PROPERTY INTERFACE_LINK_LIBRARIES
               "$<IF:$<BOOL:$<TARGET_PROPERTY:STANDALONE>>,archives,${shared}>")
endforeach()
list(REMOVE_DUPLICATES static_names)
list(REMOVE_ITEM static_names dl m pthread rt) # glibc's
list(TRANSFORM static_names REPLACE "^[^:].*" ":lib\\0.a")
list(JOIN static_names ",-l" static_names)
add_library(archives INTERFACE IMPORTED)
target_link_libraries(archives INTERFACE -Wl,--start-group,-l${static_names},--end-group)
