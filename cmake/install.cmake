# What `cmake --install` puts where. Nothing holds the prefix, so an installation may be moved.
include(CMakePackageConfigHelpers)

set(made ${PROJECT_BINARY_DIR}/share)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tracewalk)

install(TARGETS tracewalk)
install(TARGETS tracewalk_shared EXPORT tracewalk)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT tracewalk NAMESPACE tracewalk:: FILE tracewalk-config.cmake
  DESTINATION ${package_folder})
write_basic_package_version_file(${made}/tracewalk-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES ${made}/tracewalk-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tracewalk.pc.in ${made}/tracewalk.pc @ONLY)
install(FILES ${made}/tracewalk.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs examples TYPE DOC)
install(DIRECTORY editors DESTINATION ${CMAKE_INSTALL_DATADIR}/tracewalk)

# The command writes these from its own tables, so it must be able to run here.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(OUTPUT ${made}/man1/tracewalk.1 DEPENDS tracewalk
    COMMAND tracewalk manual ${made}/man1
    COMMAND tracewalk completion bash -o ${made}/tracewalk
    COMMAND tracewalk completion zsh -o ${made}/_tracewalk
    COMMAND tracewalk completion fish -o ${made}/tracewalk.fish)
  add_custom_target(manual ALL DEPENDS ${made}/man1/tracewalk.1)
  install(DIRECTORY ${made}/man1 TYPE MAN)
  install(FILES ${made}/tracewalk DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${made}/_tracewalk DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${TW_ZSH_FOLDER})
  install(FILES ${made}/tracewalk.fish
    DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tracewalk authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "It decodes Intel Processor Trace, CoreSight and Tarmac, or records a program
itself, and walks the run forwards and backwards. It merges exact counts with
samples, and runs OpenCL programs on an emulated Intel GPU.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack's own list of libraries would warn of each plugin.
file(CONFIGURE OUTPUT ${made}/shlibs
  CONTENT "libtracewalk ${PROJECT_VERSION_MAJOR} tracewalk (>= ${PROJECT_VERSION})\n")
file(CONFIGURE OUTPUT ${made}/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${made}/shlibs ${made}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# These are loaded or run only when they are needed.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1, libllvm16, libopencsd1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "gdb, graphviz, intel-opencl-icd, libigc1, liblzo2-2, libsnappy1v5, linux-perf, qemu-user")
include(CPack)
