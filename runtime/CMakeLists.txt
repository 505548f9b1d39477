add_library(spillway_internals INTERFACE)
target_include_directories(spillway_internals INTERFACE . include)
target_include_directories(spillway_internals SYSTEM INTERFACE ${Boost_INCLUDE_DIRS})
target_compile_definitions(spillway_internals INTERFACE SPILLWAY_VERSION="${PROJECT_VERSION}")

# Each layer includes only those before it; `tools/dev lint` checks that.
set(layers text core system topology store ingest driver process worker jobs inspect)
set(SPILLWAY_OBJECTS "")
foreach(layer IN LISTS layers)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_library(spillway_${layer} OBJECT ${sources})
  target_link_libraries(spillway_${layer} PRIVATE spillway_internals)
  list(APPEND SPILLWAY_OBJECTS $<TARGET_OBJECTS:spillway_${layer}>)
endforeach()
set_source_files_properties(text/boost_json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set(SPILLWAY_OBJECTS ${SPILLWAY_OBJECTS} PARENT_SCOPE)

# One runs for each busy worker, so it links as little as it can.
add_executable(spillway-keeper keeper/main.cpp keeper/warden.cpp keeper/descendants.cpp
               process/channel.cpp process/spawn.cpp system/clock.cpp system/fd.cpp)
add_executable(spillway::keeper ALIAS spillway-keeper)
target_link_libraries(spillway-keeper PRIVATE spillway_internals Threads::Threads)
target_compile_definitions(spillway-keeper PRIVATE BOOST_PROCESS_USE_STD_FS)
set_target_properties(spillway-keeper PROPERTIES EXPORT_NAME keeper)
