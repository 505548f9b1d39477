file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(spillway STATIC ${sources} ${SPILLWAY_OBJECTS})
add_library(spillway::spillway ALIAS spillway)
add_dependencies(spillway spillway-keeper)
target_compile_features(spillway PUBLIC cxx_std_20)
target_include_directories(spillway
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(spillway INTERFACE SPILLWAY_KEEPER_PATH="$<TARGET_FILE:spillway::keeper>")
target_link_libraries(spillway PRIVATE $<BUILD_INTERFACE:spillway_internals> spillway::dependencies)
