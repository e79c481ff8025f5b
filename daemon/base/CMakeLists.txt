evolvd_layer(ev_base PkgConfig::JANSSON PkgConfig::UTF8PROC PkgConfig::UV Threads::Threads m)
include(embed.cmake)
