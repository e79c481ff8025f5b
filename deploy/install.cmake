# What `cmake --install` puts under the prefix. The .deb and the tarball are made from the same tree.
install(TARGETS evolvd)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# systemd looks under lib even where libraries go to lib64.
install(FILES deploy/system/sysusers.conf DESTINATION lib/sysusers.d RENAME evolvd.conf)

if(EVOLVD_HAS_CUDA)
  set(cuda_compiler ${CMAKE_CUDA_COMPILER})
endif()
configure_file(deploy/system/generate.cmake.in generate.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/generate.cmake)
