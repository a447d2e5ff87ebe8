tl_layer(tl_net USES tl_base PkgConfig::EVENT PkgConfig::OPENSSL)
