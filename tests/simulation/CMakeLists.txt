add_library(tl_world STATIC world.c pipe.c uplinks.c driver.c line.c line_pg.c)
target_link_libraries(tl_world PUBLIC tl_sim tl_node tl_proxy tl_client)
target_link_options(tl_world INTERFACE LINKER:--wrap=tl_engine_attempt,--wrap=tl_random_digest)
# Link-time optimisation would bind the calls of those two before the linker can redirect them.
set_source_files_properties(${PROJECT_SOURCE_DIR}/timeline/dispatch.c
                            ${PROJECT_SOURCE_DIR}/base/auth/verifier.c
                            TARGET_DIRECTORY tl_timeline tl_auth PROPERTIES COMPILE_OPTIONS -fno-lto)
target_include_directories(tl_world PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_library(tl_scene STATIC scene.c)
target_link_libraries(tl_scene PUBLIC tl_world PkgConfig::CMOCKA)
target_include_directories(tl_scene PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)

tl_unit_tests(USES tl_scene)
target_link_options(test_simulation_fast_path PRIVATE LINKER:--wrap=calloc,--wrap=reallocarray)

add_executable(simulate simulate.c run.c client.c faults.c knowledge.c catalog_calls.c hold_calls.c
                        capped_calls.c claim_calls.c
                        operator.c oracle_calls.c prober.c read_calls.c reclock_calls.c write_calls.c
                        copies.c fork_calls.c object_calls.c strangers.c plain.c plain_calls.c
                        plain_effects.c plain_sessions.c)
target_link_libraries(simulate PRIVATE tl_world)

add_test(NAME simulation COMMAND simulate 0 100)

foreach(mechanism confirmation ceiling sync lease_wait lease_domains barrier cluster_check seen_check
                  clock_check object_identity hold_grace copy_check address_claim fencing lost_holds
                  fork_ids fork_frontiers gateway_held clock_rates)
  add_test(NAME simulation_without_${mechanism} COMMAND simulate --until-failure 0 2000)
  set_tests_properties(simulation_without_${mechanism} PROPERTIES
                       ENVIRONMENT TIDELINE_SABOTAGE=${mechanism}
                       PASS_REGULAR_EXPRESSION "seed [0-9]+ fails at")
endforeach()
