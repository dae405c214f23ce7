# One program has all the targets: see docs/fuzzing.md.
add_executable(fuzz confine.c exercise.c files.c folder.c gpu.c messages.c targets.c
  "$<FILTER:$<TARGET_OBJECTS:tracewalk>,EXCLUDE,/app/(cli/main|help/)>")
target_link_libraries(fuzz PRIVATE tracewalk_static PkgConfig::TERMINAL)
foreach(function open mmap munmap madvise getaddrinfo freeaddrinfo socket connect tw_cache_load)
  target_link_options(fuzz PRIVATE LINKER:--wrap=${function})
endforeach()

if(TW_FUZZ)
  # With ASan's own operator new, tests/leaks.supp can tell OpenCSD's leak by its caller.
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer -fsanitize-link-c++-runtime)
else()
  target_sources(fuzz PRIVATE replay.c)
endif()
