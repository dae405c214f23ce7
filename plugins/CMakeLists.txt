# src/base/plugins.c finds these, both here and where they are installed.

file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  add_library(tool-${name} MODULE ${source})
  target_include_directories(tool-${name} PRIVATE ../include/gtreplay)
  # Callbacks have one signature, whatever they need.
  target_compile_options(tool-${name} PRIVATE -Wno-unused-parameter)
  set_target_properties(tool-${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY tools)
  add_dependencies(tracewalk tool-${name})
  install(TARGETS tool-${name} DESTINATION ${plugin_folder}/tools)
endforeach()

find_path(OPENCL_HEADERS CL/cl_layer.h REQUIRED)
foreach(name opencl_layer qemu)
  add_library(${name} MODULE ${name}.c)
  target_include_directories(${name} PRIVATE ../src ${OPENCL_HEADERS})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES PREFIX "")
  # Other people's programs load it.
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  add_dependencies(tracewalk ${name})
  install(TARGETS ${name} DESTINATION ${plugin_folder})
endforeach()
