# The daemon's own objects, with the linker passing a few of their calls through this folder.
add_executable(faulty_evolvd $<TARGET_OBJECTS:evolvd> faults.c pretend_gpu.c)
target_link_libraries(faulty_evolvd PRIVATE $<TARGET_PROPERTY:evolvd,LINK_LIBRARIES>)
add_dependencies(faulty_evolvd evolvd)
foreach(name ev_prepare ev_cuda_list ev_cuda_stream_open ev_cuda_stream_close
             ev_cuda_stream_is_lost ev_forest_advance_on_gpu
             ev_cuda_gp_kernels ev_cuda_grid_kernels ev_cuda_forest_kernels
             ev_cuda_mixture_kernels)
  target_link_options(faulty_evolvd PRIVATE LINKER:--wrap=${name})
endforeach()
if(EVOLVD_HAS_CUDA)
  target_sources(faulty_evolvd PRIVATE real_gpu.cu)
  target_compile_definitions(faulty_evolvd PRIVATE EVOLVD_HAS_CUDA)
endif()
