# Points PkgConfig::RAFT at the archive, so that the program keeps the version that its guards were
# tested on whatever the host has. The parts that need libuv and LZ4 are not used, and stay out.
find_library(RAFT_ARCHIVE libraft.a HINTS ${RAFT_LIBRARY_DIRS} ${RAFT_LIBDIR} REQUIRED)
set_target_properties(PkgConfig::RAFT PROPERTIES INTERFACE_LINK_LIBRARIES ${RAFT_ARCHIVE})
