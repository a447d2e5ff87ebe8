# Installs libtideline with its header, a pkg-config file and a CMake package. Both find the rest
# relative to themselves, so `cmake --install --prefix` works and the tree can be moved.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tideline)
set(staging ${PROJECT_BINARY_DIR}/package)

install(TARGETS tideline_shared EXPORT tideline COMPONENT library)
install(FILES ${PROJECT_SOURCE_DIR}/rpc/client/tideline.h TYPE INCLUDE COMPONENT library)
install(EXPORT tideline NAMESPACE tideline:: FILE tideline-targets.cmake
        DESTINATION ${package_folder} COMPONENT library)

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/tideline-config.cmake.in
                              ${staging}/tideline-config.cmake
                              INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(${staging}/tideline-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${staging}/tideline-config.cmake ${staging}/tideline-config-version.cmake
        DESTINATION ${package_folder} COMPONENT library)

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/tideline.pc.in ${staging}/tideline.pc @ONLY)
install(FILES ${staging}/tideline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT library)
