# Each NAME.c is a benchmark program. They are built with the tests, whose fixtures they use.
file(GLOB benchmark_sources CONFIGURE_DEPENDS *.c)
foreach(source ${benchmark_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
endforeach()
