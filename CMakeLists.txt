cmake_minimum_required(VERSION 3.20)
project(tracewalk VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Show exactly which instructions a program ran")
include(GNUInstallDirs)

option(TW_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TW_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(TW_FUZZ "Build the fuzz targets with libFuzzer; needs clang and TW_TESTS" OFF)
option(TW_TESTS "Build the tests and the benchmark's peer" OFF)
option(TW_WERROR "Treat warnings as errors" OFF)
set(TW_ZSH_FOLDER site-functions CACHE STRING "The folder of share/zsh for completions")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE TW_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -fno-semantic-interposition)
if(TW_WERROR)
  add_compile_options(-Werror)
endif()
if(TW_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

if(TW_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
if(TW_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PACKAGED REQUIRED IMPORTED_TARGET expat json-c libdw libelf libzstd zlib)
pkg_check_modules(TERMINAL REQUIRED IMPORTED_TARGET ncursesw libedit)
find_library(ZYDIS Zydis REQUIRED)
find_library(IBERTY iberty REQUIRED)

# The layers, lowest first. scripts/check-layers holds includes to this order.
foreach(layer base isa image flow format gpu source record trace analysis export)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${layer}/*.c)
  list(APPEND library_sources ${sources})
endforeach()

# The engines that record are for x86-64.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(FILTER library_sources EXCLUDE REGEX "/src/record/(translate/.*|calls|stop|task|tracer)\\.c$")
endif()

# Kernels choose how floats round.
file(GLOB gpu_sources src/gpu/*.c)
set_source_files_properties(${gpu_sources} PROPERTIES COMPILE_OPTIONS
  "-frounding-math;-ffp-contract=off;-fno-math-errno")

# The names of x86-64's system calls, where its headers are installed.
find_file(SYSTEM_CALLS asm/unistd_64.h)
set(calls "NULL,")
if(SYSTEM_CALLS AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  file(STRINGS ${SYSTEM_CALLS} calls REGEX "^#define __NR_")
  list(TRANSFORM calls REPLACE "#define __NR_([a-z0-9_]+) ([0-9]+)" "[\\2] = \"\\1\",")
  list(JOIN calls "\n" calls)
endif()
file(CONFIGURE OUTPUT generated/system_calls.inc CONTENT "${calls}\n")

# AArch64 has the generic numbers, less those that only other processors take up.
find_file(GENERIC_SYSTEM_CALLS asm-generic/unistd.h REQUIRED)
file(STRINGS ${GENERIC_SYSTEM_CALLS} calls REGEX "^#define __NR(3264)?_[a-z0-9_]+ [0-9]+$")
list(FILTER calls EXCLUDE REGEX "sync_file_range2|_time64|time64 |_syscalls ")
list(TRANSFORM calls REPLACE "#define __NR[0-9]*_([a-z0-9_]+) ([0-9]+)" "[\\2] = \"\\1\",")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT generated/a64_system_calls.inc CONTENT "${calls}\n")

set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/tracewalk)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(CONFIGURE OUTPUT generated/lib_from_bin.inc CONTENT "\"${lib_from_bin}\"\n")

add_library(tracewalk_objects OBJECT ${library_sources})
target_include_directories(tracewalk_objects PUBLIC include src)
target_include_directories(tracewalk_objects PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(tracewalk_objects PUBLIC PkgConfig::PACKAGED ${ZYDIS} ${IBERTY} Threads::Threads
  ${CMAKE_DL_LIBS} m)

add_library(tracewalk_static STATIC)
add_library(tracewalk_shared SHARED)
target_link_libraries(tracewalk_static PUBLIC tracewalk_objects)
# A GPU tool finds its interface in the program that loads it.
target_link_options(tracewalk_static INTERFACE
  LINKER:--dynamic-list=${PROJECT_SOURCE_DIR}/src/gpu/gtreplay/exports.list)
target_link_libraries(tracewalk_shared PRIVATE tracewalk_objects)
target_include_directories(tracewalk_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Its handler of SIGBUS must outlive a dlclose().
target_link_options(tracewalk_shared PRIVATE LINKER:-z,nodelete)
target_link_options(tracewalk_shared PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/libtracewalk.map)
set_target_properties(tracewalk_static tracewalk_shared PROPERTIES OUTPUT_NAME tracewalk)
set_target_properties(tracewalk_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  EXPORT_NAME tracewalk)

file(GLOB command_sources CONFIGURE_DEPENDS src/app/*/*.c)
add_executable(tracewalk ${command_sources})
target_link_libraries(tracewalk PRIVATE tracewalk_static PkgConfig::TERMINAL)

add_subdirectory(plugins)
include(cmake/install.cmake)

if(TW_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/fuzz)
endif()
