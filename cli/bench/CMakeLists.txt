tl_layer(tl_cli_bench USES tl_cli)
