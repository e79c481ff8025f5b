find_package(ZLIB REQUIRED)
find_path(FAST_FLOAT_INCLUDE fast_float/fast_float.h REQUIRED)
evolvd_layer(ev_table ev_base ZLIB::ZLIB)
target_include_directories(ev_table SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE})
