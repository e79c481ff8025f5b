add_executable(evolvd main.c restart.c serve.c settings.c)
target_link_libraries(evolvd PRIVATE ev_api)
