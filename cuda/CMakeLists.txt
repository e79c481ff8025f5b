message(STATUS "evolvd: building CPU-only")
add_library(ev_cuda STATIC absent.c)
target_include_directories(ev_cuda PUBLIC .)
target_link_libraries(ev_cuda PUBLIC ev_scoring)
