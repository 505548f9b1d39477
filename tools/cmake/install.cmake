include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/spillway)

install(TARGETS spillway spillway-keeper EXPORT spillway-targets
        RUNTIME COMPONENT programs ARCHIVE COMPONENT library)
install(DIRECTORY runtime/include/ TYPE INCLUDE COMPONENT library)
install(EXPORT spillway-targets NAMESPACE spillway:: DESTINATION ${package_folder} COMPONENT library)
write_basic_package_version_file(spillway-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/spillway-config.cmake tools/cmake/dependencies.cmake
              ${PROJECT_BINARY_DIR}/spillway-config-version.cmake
        DESTINATION ${package_folder} COMPONENT library)

if(SPILLWAY_TOOLS)
  include(${CMAKE_CURRENT_LIST_DIR}/package.cmake)
endif()
