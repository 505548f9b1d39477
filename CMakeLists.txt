cmake_minimum_required(VERSION 3.25)
project(spillway VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Drains durable event streams through supervised workers")

option(SPILLWAY_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_TOOLS "Build spillway and actor-stats" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

include(GNUInstallDirs)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Most of the time goes into libraries' headers, so each folder compiles as one unit.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    -fno-semantic-interposition $<$<BOOL:${SPILLWAY_WARNINGS_AS_ERRORS}>:-Werror>)

include(tools/cmake/dependencies.cmake)
include(tools/cmake/embed.cmake)
find_package(Boost 1.81 REQUIRED)

add_subdirectory(runtime)
add_subdirectory(actors)
if(SPILLWAY_TOOLS)
  add_subdirectory(tools)
endif()
if(SPILLWAY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(tools/cmake/install.cmake)
endif()
