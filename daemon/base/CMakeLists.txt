evolvd_layer(ev_base PkgConfig::JANSSON PkgConfig::UTF8PROC PkgConfig::UV Threads::Threads m
             ${CMAKE_DL_LIBS})
# Only its headers: dense.c loads the library when it is first needed.
pkg_check_modules(OPENBLAS REQUIRED openblas)
target_include_directories(ev_base SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIRS})
include(embed.cmake)
