add_executable(run_script run_script.c commands.c stage.c)
target_link_libraries(run_script PRIVATE tl_sql)

file(GLOB cases CONFIGURE_DEPENDS cases/*.txt)
foreach(case ${cases})
  cmake_path(GET case STEM name)
  add_test(NAME script_${name} COMMAND run_script ${case})
endforeach()
