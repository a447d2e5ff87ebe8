tl_layer(tl_monitor USES tl_node tl_proxy tl_http)
target_link_libraries(tl_monitor PRIVATE PkgConfig::JANSSON)

file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake)
add_custom_command(OUTPUT page_files.c DEPENDS ${page} ${embed} VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${page}" -DOUTPUT=page_files.c -P ${embed})
target_sources(tl_monitor PRIVATE page_files.c)
