# The only code that knows MPI is this program, so the daemon runs on a host without it.
if(EVOLVD_MPI)
  pkg_check_modules(MPI IMPORTED_TARGET GLOBAL ompi-c)
endif()
if(NOT EVOLVD_MPI OR NOT MPI_FOUND)
  message(STATUS "evolvd: building without Open MPI, so a job cannot have several ranks")
  return()
endif()
add_executable(evolvd-worker main.c placement.c tasks.c world.c)
target_link_libraries(evolvd-worker PRIVATE ev_learn PkgConfig::MPI)
install(TARGETS evolvd-worker)
install(FILES ${PROJECT_SOURCE_DIR}/deploy/system/evolvd-worker.1
        DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
