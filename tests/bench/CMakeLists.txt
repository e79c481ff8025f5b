add_executable(bench_kernels kernels.c timing.c)
target_link_libraries(bench_kernels PRIVATE ev_cpu_fixtures)
target_include_directories(bench_kernels PRIVATE ../unit/cpu)
if(EVOLVD_HAS_CUDA)
  target_sources(bench_kernels PRIVATE paper_sequence.cu)
  target_compile_definitions(bench_kernels PRIVATE EVOLVD_HAS_CUDA)
endif()

add_executable(bench_grid grid.c timing.c)
target_link_libraries(bench_grid PRIVATE ev_cpu_fixtures)
target_include_directories(bench_grid PRIVATE ../unit/cpu)

add_executable(bench_mixture mixture.c timing.c)
target_link_libraries(bench_mixture PRIVATE ev_cpu_fixtures)
target_include_directories(bench_mixture PRIVATE ../unit/cpu)

add_executable(bench_coding coding.c timing.c)
target_link_libraries(bench_coding PRIVATE ev_cpu_fixtures)
target_include_directories(bench_coding PRIVATE ../unit/cpu)

add_executable(bench_predict predict.c timing.c)
target_link_libraries(bench_predict PRIVATE ev_learn_fixtures)
target_include_directories(bench_predict PRIVATE ../unit/learn)

add_executable(bench_coding_fit coding_fit.c)
target_link_libraries(bench_coding_fit PRIVATE ev_learn_fixtures)
target_include_directories(bench_coding_fit PRIVATE ../unit/learn)

add_executable(bench_walk walk.c timing.c)
target_link_libraries(bench_walk PRIVATE ev_learn)

add_executable(bench_table table.c)
target_link_libraries(bench_table PRIVATE ev_table)

add_executable(song_table song_table.c)
target_link_libraries(song_table PRIVATE m)
add_test(NAME song_table_is_frozen COMMAND sh -c "'$<TARGET_FILE:song_table>' 1000 | sha256sum")
set_tests_properties(song_table_is_frozen PROPERTIES PASS_REGULAR_EXPRESSION
                     "^8e14c2c891edc3f642341dfdecc87ef550b0f98650cd1770df69e741f7e640b0 ")
