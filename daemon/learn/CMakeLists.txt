find_package(ZLIB REQUIRED)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)
evolvd_layer(ev_learn ev_table ev_cpu ZLIB::ZLIB PkgConfig::NETTLE)

file(GLOB export_texts CONFIGURE_DEPENDS export/texts/*)
evolvd_embed(ev_learn ev_export_texts ${export_texts})
