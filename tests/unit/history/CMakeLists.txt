add_library(history_shelf STATIC shelf.c)
target_include_directories(history_shelf PUBLIC .)
target_link_libraries(history_shelf PUBLIC tl_history tl_sql)

tl_unit_tests(USES history_shelf)
