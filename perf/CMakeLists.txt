# Each NAME.c is a benchmark program. They are built with the tests, whose fixtures they use.
file(GLOB benchmark_sources CONFIGURE_DEPENDS *.c)
foreach(source ${benchmark_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
endforeach()

pkg_check_modules(RDKAFKA REQUIRED IMPORTED_TARGET rdkafka)
file(GLOB load_sources CONFIGURE_DEPENDS load/*.c)
add_executable(load_generator ${load_sources})
target_link_libraries(load_generator PRIVATE kfanin_protocol PkgConfig::RDKAFKA Threads::Threads)

# What perf/run needs. An integration test runs it at a tiny size.
add_custom_target(benchmark_programs DEPENDS kfanin load_generator codec_benchmark)
add_dependencies(integration_programs benchmark_programs)
