tl_layer(tl_cli_shell USES tl_cli PkgConfig::EDIT Threads::Threads)
