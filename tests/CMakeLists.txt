pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(test-${name} ${source})
  # The public interface is tested as users get it; the rest reach inside.
  if(name STREQUAL "library")
    target_link_libraries(test-${name} PRIVATE tracewalk_shared PkgConfig::CMOCKA Threads::Threads)
  else()
    target_link_libraries(test-${name} PRIVATE tracewalk_static PkgConfig::CMOCKA)
  endif()
  add_test(NAME ${name} COMMAND test-${name})
endforeach()

find_library(LIBIPT ipt)
if(LIBIPT)
  add_executable(peer-libipt peers/libipt.c)
  target_link_libraries(peer-libipt PRIVATE ${LIBIPT})
  # It is not ours to check, and it is the baseline of the benchmark.
  target_compile_options(peer-libipt PRIVATE -fno-sanitize=all)
  target_link_options(peer-libipt PRIVATE -fno-sanitize=all)
endif()

add_executable(example-last-runs ../examples/last_runs.c)
target_link_libraries(example-last-runs PRIVATE tracewalk_shared)
add_executable(example-callers ../examples/callers.c)
target_link_libraries(example-callers PRIVATE tracewalk_shared)
add_executable(example-hottest-line ../examples/hottest_line.c)
target_link_libraries(example-hottest-line PRIVATE tracewalk_shared)

add_executable(time-motions timing/motions.c)
target_link_libraries(time-motions PRIVATE tracewalk_shared)
