tl_layer(tl_http USES tl_base PkgConfig::EVENT_HTTP PkgConfig::OPENSSL)
