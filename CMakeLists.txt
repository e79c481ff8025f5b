cmake_minimum_required(VERSION 3.25)
project(evolvd VERSION 0.1.0 LANGUAGES C CXX)

option(EVOLVD_CUDA "Build the CUDA kernels if nvcc is found" ON)
option(EVOLVD_TESTS "Build the tests and benchmarks" ON)
option(EVOLVD_WERROR "Treat warnings as errors" OFF)
set(EVOLVD_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv>=1.44)

set(host_language "$<COMPILE_LANGUAGE:C,CXX>")
add_compile_definitions(_GNU_SOURCE EVOLVD_VERSION="${PROJECT_VERSION}")
# A printed formula must give the served prediction, so the compiler may not fuse its operations.
add_compile_options("$<${host_language}:-Wall;-Wextra;-Wshadow;-ffp-contract=off;-fno-math-errno>")
if(EVOLVD_WERROR)
  add_compile_options("$<${host_language}:-Werror>")
endif()
if(EVOLVD_SANITIZE)
  add_compile_options(
    "$<${host_language}:-g;-fsanitize=${EVOLVD_SANITIZE};-fno-sanitize-recover=all>")
  # GCC takes the sanitizers' own null checks for paths on which snprintf is given NULL.
  add_compile_options("$<${host_language}:-Wno-format-truncation;-Wno-format-overflow>")
  add_link_options(-fsanitize=${EVOLVD_SANITIZE})
endif()
include_directories(include daemon)
include(cuda/toolchain.cmake)

# One static library for each layer: every source under the current folder, and what it may call.
function(evolvd_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

foreach(folder daemon/base daemon/table daemon/scoring cuda daemon/cpu daemon/learn daemon/store
               daemon/sched api daemon)
  add_subdirectory(${folder})
endforeach()

if(EVOLVD_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/api/faulty)
  add_subdirectory(tests/races)
  add_subdirectory(tests/bench)
endif()
