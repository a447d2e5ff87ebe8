# What is installed beside the program and the library, and the Debian package of it all.
set(docs ${CMAKE_INSTALL_DOCDIR})
set(data ${CMAKE_INSTALL_DATADIR})

install(FILES ../LICENSE ../NOTICE ../README.md ../CHANGELOG.md ../CONTRIBUTING.md
        DESTINATION ${docs})
install(DIRECTORY ../docs monitoring DESTINATION ${docs})
install(FILES tideline.conf tideline.service tideline-proxy.conf tideline-proxy.service
        monitoring/alerts.yml DESTINATION ${data}/tideline)
install(FILES completion.bash DESTINATION ${data}/bash-completion/completions RENAME tideline)
install(FILES completion.zsh DESTINATION ${data}/zsh/site-functions RENAME _tideline)

# libraft's licence asks that these go with a program that contains it.
# They are not cached, so that they follow a change of libraft.
if(NOT DEFINED TIDELINE_LIBRAFT_TERMS)
  set(TIDELINE_LIBRAFT_TERMS ${RAFT_PREFIX}/share/doc/libraft-dev/copyright
      /usr/share/common-licenses/LGPL-3 /usr/share/common-licenses/GPL-3)
endif()
if(raft_archive MATCHES "[.]a$")
  install(FILES ${TIDELINE_LIBRAFT_TERMS} DESTINATION ${docs}/libraft)
endif()

# The program writes the manual page's commands and flags, as it is installed.
install(CODE "
  execute_process(COMMAND \"$<TARGET_FILE:tideline>\" --manual OUTPUT_VARIABLE commands
                  COMMAND_ERROR_IS_FATAL ANY)
  set(version ${PROJECT_VERSION})
  string(TIMESTAMP date %Y-%m-%d UTC)
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/tideline.1.in\"
                 \"${CMAKE_CURRENT_BINARY_DIR}/tideline.1\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tideline.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

add_subdirectory(tarball)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/Arrange.cmake)
# .invalid is reserved, so this is nobody's address. Pass your own to cpack with -D.
set(CPACK_PACKAGE_CONTACT "The Tideline authors <maintainers@tideline.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "replicated timestamp oracle and timeline coordinator")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"Tideline hands out timestamps that never go back, and chooses the times at
which sessions read. Its nodes replicate by Raft.

This package has the server, the proxy, the shell, and the C library with its header.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Debian 13 keeps zones such as US/Eastern in a package of their own.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "tzdata, tzdata-legacy | tzdata-bookworm, systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates) # for --tls-ca system
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles triggers postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)
