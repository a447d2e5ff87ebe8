tl_layer(tl_auth USES tl_base PkgConfig::OPENSSL PkgConfig::IDN)
