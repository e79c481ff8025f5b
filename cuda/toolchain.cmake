# Included by the top CMakeLists.txt, because every folder that links CUDA code must know the
# language. Sets EVOLVD_HAS_CUDA.
set(EVOLVD_HAS_CUDA OFF)
if(NOT EVOLVD_CUDA)
  message(STATUS "evolvd: building CPU-only, since EVOLVD_CUDA is off")
  return()
endif()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "evolvd: building CPU-only, since no working nvcc was found")
  unset(CMAKE_CUDA_COMPILER CACHE) # so that the next run looks again
  return()
endif()

if(NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING
      "Machine code for Hopper, and PTX that the driver compiles for any GPU from Turing on")
endif()
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
set(EVOLVD_HAS_CUDA ON)
message(STATUS "evolvd: building with CUDA ${CMAKE_CUDA_COMPILER_VERSION} for "
               "${CMAKE_CUDA_ARCHITECTURES}")

set(cuda_flags -ftz=true -Xfatbin=-compress-all -Xcompiler=-Wall,-Wextra)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.4)
  # The interpreter's switch becomes one jump instead of a tree of branches.
  list(APPEND cuda_flags --jump-table-density=50)
endif()
if(EVOLVD_WERROR)
  list(APPEND cuda_flags -Werror=all-warnings)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
