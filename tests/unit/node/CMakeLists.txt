tl_unit_tests(USES tl_server)
