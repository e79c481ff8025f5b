# A program's own objects, with the linker passing a few of their calls through this folder.
set(wrapped
    ev_prepare ev_cuda_list ev_cuda_load_blas
    ev_cuda_stream_open ev_cuda_stream_close ev_cuda_stream_is_lost
    ev_forest_advance_on_gpu ev_cuda_gp_kernels ev_cuda_grid_kernels ev_cuda_forest_kernels
    ev_cuda_mixture_kernels ev_cuda_linear_coding_kernels ev_cuda_layered_coding_kernels)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)

function(faulty_copy program)
  set(copy faulty_${program})
  add_executable(${copy} $<TARGET_OBJECTS:${program}> faults.c pretend_gpu.c)
  target_link_libraries(${copy} PRIVATE $<TARGET_PROPERTY:${program},LINK_LIBRARIES>)
  target_link_options(${copy} PRIVATE ${wrapped})
  add_dependencies(${copy} ${program})
  if(EVOLVD_HAS_CUDA)
    target_sources(${copy} PRIVATE real_gpu.cu)
    target_compile_definitions(${copy} PRIVATE EVOLVD_HAS_CUDA)
  endif()
endfunction()

faulty_copy(evolvd)
if(TARGET evolvd-worker)
  faulty_copy(evolvd-worker)
endif()
