# A program that embeds Spillway: from an installed copy, or with -DSPILLWAY_URL=..., from git.
cmake_minimum_required(VERSION 3.25)
project(orders LANGUAGES CXX)

if(SPILLWAY_URL)
  include(FetchContent)
  FetchContent_Declare(spillway GIT_REPOSITORY ${SPILLWAY_URL} GIT_TAG main)
  FetchContent_MakeAvailable(spillway)
else()
  find_package(spillway REQUIRED)
endif()

add_executable(orders orders.cpp)
target_link_libraries(orders PRIVATE spillway::spillway)
