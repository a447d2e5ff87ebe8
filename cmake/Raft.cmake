# Defines PkgConfig::RAFT. It is looked for anew each time, so a refused version is not remembered.
# scripts/packages.sh unpacks one in build/libraft where the system's is too old.
set(ENV{PKG_CONFIG_PATH} "$ENV{PKG_CONFIG_PATH}:${PROJECT_SOURCE_DIR}/build/libraft/pkgconfig")
unset(RAFT_FOUND CACHE)
pkg_check_modules(RAFT REQUIRED IMPORTED_TARGET raft)
if(NOT RAFT_VERSION MATCHES "^0\\.22\\.[01]$")
  message(FATAL_ERROR
    "Tideline needs libraft 0.22.0 or 0.22.1 and found ${RAFT_VERSION}. The library can commit "
    "different histories on different nodes unless it is guarded, and the guards in raft/ were "
    "tested on those alone. On Debian 12, `scripts/run --version` takes one from backports into "
    "build/. Elsewhere, install libraft-dev or point PKG_CONFIG_PATH at a build of it. "
    "See docs/raft.md.")
endif()

# The archive, so that the program keeps the version that its guards were tested on whatever the
# host has. The parts that need libuv and LZ4 are not used, and stay out. Fedora has no archive.
find_library(raft_archive NAMES libraft.a raft PATHS ${RAFT_LIBDIR} NO_DEFAULT_PATH NO_CACHE
             REQUIRED)
set_target_properties(PkgConfig::RAFT PROPERTIES INTERFACE_LINK_LIBRARIES ${raft_archive})
