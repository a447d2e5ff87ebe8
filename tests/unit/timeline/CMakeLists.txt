add_library(tl_timeline_model STATIC draw.c model.c model_catalog.c model_oracle.c model_read.c
                                     model_claim.c model_fork.c model_sweep.c op.c rig.c
                                     rig_replies.c witness.c)
target_link_libraries(tl_timeline_model PUBLIC tl_sql tl_timeline)

add_library(tl_timeline_sliced STATIC sliced.c)
target_include_directories(tl_timeline_sliced PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(tl_timeline_sliced PUBLIC tl_sql tl_timeline PkgConfig::CMOCKA)

tl_unit_tests(USES tl_timeline_model tl_timeline_sliced)
