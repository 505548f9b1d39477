find_package(GTest REQUIRED)
find_program(SPILLWAY_PYTEST NAMES pytest-3 pytest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS simulation/*.cpp)
add_executable(spillway-simulator ${sources} ${SPILLWAY_OBJECTS})
target_include_directories(spillway-simulator PRIVATE .)
target_link_libraries(spillway-simulator PRIVATE spillway_internals spillway::dependencies)
add_test(NAME simulation COMMAND spillway-simulator 0 7000)

# Only Clang can link it, but every build compiles it.
add_library(spillway_fuzz_targets OBJECT fuzz/targets.cpp)
target_link_libraries(spillway_fuzz_targets PRIVATE spillway_internals)
add_executable(spillway-fuzz EXCLUDE_FROM_ALL ${SPILLWAY_OBJECTS})
target_link_libraries(spillway-fuzz PRIVATE spillway_fuzz_targets spillway::dependencies -fsanitize=fuzzer)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(spillway-tests ${sources} support/faulty_disk.cpp)
target_link_options(spillway-tests PRIVATE LINKER:--wrap=write,--wrap=fsync,--wrap=fdatasync)
set_target_properties(spillway-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 6)
target_include_directories(spillway-tests PRIVATE .)
target_compile_options(spillway-tests PRIVATE -O1)
target_link_libraries(spillway-tests PRIVATE spillway spillway_internals GTest::gmock GTest::gtest_main)
gtest_discover_tests(spillway-tests TEST_FILTER -Postgres* DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
add_test(NAME postgres.store COMMAND python3 -B ${PROJECT_SOURCE_DIR}/tools/bench/postgres_server.py
         $<TARGET_FILE:spillway-tests> --gtest_filter=Postgres*)

function(add_suite name suite)
  add_test(NAME ${name} COMMAND ${SPILLWAY_PYTEST} -q --tb=short -p no:cacheprovider
           ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_${suite}.py ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200
                       ENVIRONMENT "SPILLWAY_BIN=${PROJECT_BINARY_DIR}/bin;PYTHONDONTWRITEBYTECODE=1")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS e2e/test_*.py)
foreach(suite IN LISTS suites)
  string(REGEX REPLACE ".*/test_(.*).py" "\\1" suite ${suite})
  add_suite(e2e.${suite} ${suite})
endforeach()
# Every feature works the same on PostgreSQL.
foreach(suite cursors exec follow http jobs limits operating pull serve store)
  add_suite(e2e.postgres.${suite} ${suite} --postgres)
endforeach()
