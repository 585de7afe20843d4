file(GLOB target_sources CONFIGURE_DEPENDS targets/*.c)
add_library(fuzz_targets OBJECT fuzz.c fuzzer.c ${target_sources})
# The wrap keeps a fuzzed ${file:PATH} away from the machine's files.
target_link_libraries(fuzz_targets PUBLIC test_support -Wl,--wrap=text_read_file)

add_executable(corpus_test corpus_test.c)
target_link_libraries(corpus_test PRIVATE fuzz_targets)
add_test(NAME corpus_test COMMAND corpus_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

if(KFANIN_SANITIZE MATCHES fuzzer-no-link)
  add_executable(fuzzer) # libFuzzer has the main function
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
