find_package(ZLIB REQUIRED)
evolvd_layer(ev_learn ev_table ev_cpu ZLIB::ZLIB)
