foreach(layer time oracle api catalog session observe persist handlers timeline)
  list(APPEND archives $<TARGET_FILE:tl_${layer}>)
endforeach()
add_test(NAME layers_make_no_system_call
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pure.sh ${archives})

# A file that includes raft/ compiles in a layer that uses it, and in no other.
foreach(layer tl_raft tl_timeline)
  add_test(NAME layers_include_raft_from_${layer}
           COMMAND ${CMAKE_C_COMPILER} -fsyntax-only
                   "-I$<JOIN:$<TARGET_PROPERTY:${layer},INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
                   -include raft/replica.h -x c /dev/null
           COMMAND_EXPAND_LISTS)
endforeach()
set_tests_properties(layers_include_raft_from_tl_timeline
                     PROPERTIES PASS_REGULAR_EXPRESSION "raft/replica.h.*(not found|No such file)")

# The connections reach the node only through rpc/frontend/backend.h.
foreach(header timeline/engine.h raft/replica.h node/node.h)
  string(MAKE_C_IDENTIFIER layers_hide_${header}_from_frontend name)
  add_test(NAME ${name}
           COMMAND ${CMAKE_C_COMPILER} -fsyntax-only
                   "-I$<JOIN:$<TARGET_PROPERTY:tl_frontend,INCLUDE_DIRECTORIES>,;-I>"
                   -include ${header} -x c /dev/null
           COMMAND_EXPAND_LISTS)
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION
                       "${header}.*(not found|No such file)")
endforeach()

# libraft's header compiles in the adapter, and neither beneath it nor above.
foreach(layer tl_raft_storage tl_raft_adapter tl_raft_membership tl_raft)
  add_test(NAME layers_include_libraft_from_${layer}
           COMMAND ${CMAKE_C_COMPILER} -fsyntax-only
                   "-I$<JOIN:$<TARGET_PROPERTY:${layer},INCLUDE_DIRECTORIES>,;-I>"
                   -include raft.h -x c /dev/null
           COMMAND_EXPAND_LISTS)
  if(NOT layer STREQUAL tl_raft_adapter)
    set_tests_properties(layers_include_libraft_from_${layer}
                         PROPERTIES PASS_REGULAR_EXPRESSION "only raft/adapter/ may include")
  endif()
endforeach()

# Inside timeline/, a layer sees none that comes after it.
add_test(NAME layers_hide_sessions_from_catalog
         COMMAND ${CMAKE_C_COMPILER} -fsyntax-only
                 "-I$<JOIN:$<TARGET_PROPERTY:tl_catalog,INCLUDE_DIRECTORIES>,;-I>"
                 -include timeline/session/session.h -x c /dev/null
         COMMAND_EXPAND_LISTS)
set_tests_properties(layers_hide_sessions_from_catalog
                     PROPERTIES PASS_REGULAR_EXPRESSION "session.h.*(not found|No such file)")
