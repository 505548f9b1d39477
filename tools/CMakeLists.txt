find_path(SPILLWAY_CLI11_HEADERS CLI/App.hpp REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(spillway_tools STATIC ${sources})
target_include_directories(spillway_tools PUBLIC . ${PROJECT_SOURCE_DIR})
target_link_libraries(spillway_tools PUBLIC spillway spillway_internals)

foreach(program spillway actor-stats)
  file(GLOB sources CONFIGURE_DEPENDS ${program}/*.cpp)
  add_executable(${program}-program ${sources})
  set_target_properties(${program}-program PROPERTIES OUTPUT_NAME ${program})
  target_link_libraries(${program}-program PRIVATE spillway_tools)
  target_link_options(${program}-program PRIVATE LINKER:--as-needed)
endforeach()

if(SPILLWAY_TESTS)
  find_library(SPILLWAY_hiredis_LIBRARY hiredis REQUIRED)
  add_executable(spillway-bench bench/probe.cpp)
  target_link_libraries(spillway-bench PRIVATE spillway spillway_internals ${SPILLWAY_hiredis_LIBRARY})
  # The tests build the example outside the checkout. It is here so that the linter sees it.
  add_library(spillway_example OBJECT ${PROJECT_SOURCE_DIR}/configs/embed/orders.cpp)
  target_link_libraries(spillway_example PRIVATE spillway)
endif()
