# CPack runs this on its staged installation. It adds what lies outside any prefix, which
# `cmake --install` must not write, and gives the rest the form that Debian expects.
set(root ${CPACK_TEMPORARY_DIRECTORY})
set(share ${root}/usr/share)
set(docs ${share}/doc/tideline)
unset(ENV{DESTDIR}) # the paths below have it already
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS ${CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS})

function(put path text)
  cmake_path(GET path PARENT_PATH folder)
  file(INSTALL DESTINATION ${folder})
  file(WRITE ${path} "${text}")
  file(CHMOD ${path} PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
endfunction()

function(move from to)
  file(READ ${from} text)
  put(${to} "${text}")
  file(REMOVE ${from})
endfunction()

foreach(name tideline tideline-proxy)
  move(${share}/tideline/${name}.conf ${root}/etc/tideline/${name}.conf)
  move(${share}/tideline/${name}.service ${root}/lib/systemd/system/${name}.service)
endforeach()
move(${share}/zsh/site-functions/_tideline ${share}/zsh/vendor-completions/_tideline)
file(REMOVE_RECURSE ${share}/zsh/site-functions)
put(${root}/usr/lib/sysusers.d/tideline.conf "u tideline - \"Tideline\" /var/lib/tideline\n")

file(READ ${CMAKE_CURRENT_LIST_DIR}/lintian-overrides overrides)
put(${share}/lintian/overrides/tideline "${overrides}")

file(READ ${docs}/NOTICE notice)
put(${docs}/copyright "${notice}
On Debian, the licences are in /usr/share/common-licenses/Apache-2.0,
/usr/share/common-licenses/LGPL-3 and /usr/share/common-licenses/GPL-3.
")

string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
put(${docs}/changelog "tideline (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * Tideline ${CPACK_PACKAGE_VERSION}. See docs/operating.md before upgrading.

 -- ${CPACK_PACKAGE_CONTACT}  ${now}
")
execute_process(COMMAND gzip --best --no-name ${docs}/changelog ${share}/man/man1/tideline.1
                COMMAND_ERROR_IS_FATAL ANY)
