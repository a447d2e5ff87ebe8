tl_layer(tl_pg USES tl_sql tl_auth PkgConfig::JANSSON)
