# Configures the project in BUILD against a made-up libraft, which must be refused with the reason.
set(ENV{PKG_CONFIG_PATH} ${CMAKE_CURRENT_LIST_DIR}/other_version)
file(REMOVE_RECURSE ${BUILD})
execute_process(
  COMMAND ${CMAKE_COMMAND} -S ${SOURCE} -B ${BUILD} -G ${GENERATOR} -DCMAKE_C_COMPILER=${COMPILER}
  RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE errors)
file(REMOVE_RECURSE ${BUILD})
string(REGEX REPLACE "[ \n]+" " " errors "${errors}")
if(status EQUAL 0 OR NOT errors MATCHES "needs libraft 0.22.0 or 0.22.1 and found 0.18.1.*guards")
  message(FATAL_ERROR "libraft 0.18.1 was not refused with a reason: ${errors}")
endif()
