# The libraries that Spillway links. The installed package reads this file too.
# Several ship no CMake package on Debian, so all are found by name.
find_package(Threads REQUIRED)
if(NOT TARGET spillway::dependencies)
  add_library(spillway::dependencies INTERFACE IMPORTED GLOBAL)
  foreach(name caf_core cctz fmt pq simdjson sqlite3 xxhash yaml-cpp z)
    find_library(SPILLWAY_${name}_LIBRARY ${name} REQUIRED)
    target_link_libraries(spillway::dependencies INTERFACE ${SPILLWAY_${name}_LIBRARY})
  endforeach()
  target_link_libraries(spillway::dependencies INTERFACE ${CMAKE_THREAD_LIBS_INIT})
endif()
