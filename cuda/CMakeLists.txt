if(EVOLVD_HAS_CUDA)
  file(GLOB sources CONFIGURE_DEPENDS *.cu)
  # A printed formula must give the served prediction.
  set_source_files_properties(predict.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
  # A tree must be the one that the CPU grows.
  set_source_files_properties(forest_grow.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
else()
  set(sources absent.c)
endif()
add_library(ev_cuda STATIC ${sources})
target_include_directories(ev_cuda PUBLIC .)
target_link_libraries(ev_cuda PUBLIC ev_scoring ev_table)
