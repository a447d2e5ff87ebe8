tl_layer(tl_http USES tl_net PkgConfig::EVENT_HTTP PkgConfig::OPENSSL)
