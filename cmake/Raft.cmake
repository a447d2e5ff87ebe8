# Defines PkgConfig::RAFT. It is looked for anew each time, so a refused version is not remembered.
unset(RAFT_FOUND CACHE)
pkg_check_modules(RAFT REQUIRED IMPORTED_TARGET raft)
if(NOT RAFT_VERSION VERSION_EQUAL 0.15.0)
  message(FATAL_ERROR
    "Tideline needs libraft 0.15.0 and found ${RAFT_VERSION}. The library can commit different "
    "histories on different nodes unless it is guarded, and the guards in raft/ were tested on "
    "0.15.0 alone. Install Debian 12's libraft-dev, or point PKG_CONFIG_PATH at a build of 0.15.0. "
    "See docs/raft.md.")
endif()

# The archive, so that the program keeps the version that its guards were tested on whatever the
# host has. The parts that need libuv and LZ4 are not used, and stay out.
find_library(raft_archive libraft.a HINTS ${RAFT_LIBDIR} NO_CACHE REQUIRED)
set_target_properties(PkgConfig::RAFT PROPERTIES INTERFACE_LINK_LIBRARIES ${raft_archive})
