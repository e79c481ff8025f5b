# Each NAME_simd.c is compiled once for each level of simd.h.
file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB simd_sources CONFIGURE_DEPENDS *_simd.c)
list(REMOVE_ITEM sources ${simd_sources})
add_library(ev_cpu STATIC ${sources})
target_link_libraries(ev_cpu PUBLIC ev_cuda ev_scoring)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2)
  set(avx512_flags -mavx512f -mavx512dq)
endif()
# Unoptimised vector code is too slow even for tests. With a sanitizer's checks in every unrolled
# loop, -O3 takes four times as long to compile as -O1.
set(optimise -O3)
if(EVOLVD_SANITIZE)
  set(optimise -O1)
endif()
foreach(level portable avx2 avx512)
  add_library(ev_cpu_${level} OBJECT ${simd_sources})
  target_compile_definitions(ev_cpu_${level} PRIVATE EV_SIMD_SUFFIX=${level})
  target_compile_options(ev_cpu_${level} PRIVATE ${optimise} ${${level}_flags})
  target_sources(ev_cpu PRIVATE $<TARGET_OBJECTS:ev_cpu_${level}>)
endforeach()
