pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75)
evolvd_layer(ev_api ev_sched PkgConfig::MICROHTTPD)
include(embed.cmake)
