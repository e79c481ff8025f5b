pkg_check_modules(LEARN_ZLIB REQUIRED IMPORTED_TARGET zlib)
evolvd_layer(ev_learn ev_table ev_cpu PkgConfig::LEARN_ZLIB)
