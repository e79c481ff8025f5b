# The layers that share state between threads, compiled again with ThreadSanitizer. The learners and
# kernels are linked as they are, which keeps the build short and the jobs quick.
if(EVOLVD_SANITIZE)
  return()
endif()

function(sources_of target result)
  get_target_property(sources ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  list(FILTER sources INCLUDE REGEX "\\.c$")
  list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

function(watched_copy name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL)
  target_compile_options(${name} PUBLIC -O1 -g1 -fsanitize=thread)
  target_link_options(${name} PUBLIC -fsanitize=thread)
  foreach(target ${ARGN})
    sources_of(${target} sources)
    target_sources(${name} PRIVATE ${sources})
    target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  endforeach()
endfunction()

watched_copy(watched_core ev_base ev_store ev_sched)
watched_copy(watched_daemon ev_api evolvd faulty_evolvd)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(races_daemon EXCLUDE_FROM_ALL)
set_target_properties(races_daemon PROPERTIES OUTPUT_NAME faulty_evolvd)
target_link_libraries(races_daemon PRIVATE watched_core watched_daemon ev_api)
target_link_options(races_daemon PRIVATE $<TARGET_PROPERTY:faulty_evolvd,LINK_OPTIONS>)

add_executable(races_sched EXCLUDE_FROM_ALL ../unit/sched/test_sched.c)
target_link_libraries(races_sched PRIVATE watched_core ev_sched_fixtures)

add_custom_target(races DEPENDS races_daemon races_sched)
