tl_layer(tl_node USES tl_raft tl_history tl_frontend PkgConfig::OPENSSL)
target_link_libraries(tl_node PRIVATE tl_http PkgConfig::JANSSON)

file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake)
add_custom_command(OUTPUT page_files.c DEPENDS ${page} ${embed} VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${page}" -DOUTPUT=page_files.c -P ${embed})
target_sources(tl_node PRIVATE page_files.c)
