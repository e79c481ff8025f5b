pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75)
evolvd_layer(ev_api ev_sched PkgConfig::MICROHTTPD)
evolvd_embed(ev_api ev_openapi_files ${CMAKE_CURRENT_SOURCE_DIR}/openapi.json)
include(web.cmake)
