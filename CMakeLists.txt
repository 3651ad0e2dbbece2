cmake_minimum_required(VERSION 3.20)
project(lineal LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The kernels are already inlined by hand, so link-time optimisation would only slow rebuilds.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set(all_levels baseline avx2 avx512)
else()
  set(all_levels baseline)
endif()
set(LINEAL_LEVELS "${all_levels}" CACHE STRING "Instruction levels to build")
set(LINEAL_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
option(LINEAL_WERROR "Treat warnings as errors" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Eigen3 3.4 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS cpp/lineal/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_sources EXCLUDE REGEX "cpu\\.cpp$")

set(flags_avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl)

# One module per level. Two levels of Eigen in one library would have their templates merged.
foreach(level IN LISTS LINEAL_LEVELS)
  set(target _core_${level})
  pybind11_add_module(${target} ${core_sources} ${binding_sources})
  target_include_directories(${target} PRIVATE cpp)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen Threads::Threads)
  target_compile_definitions(${target} PRIVATE LINEAL_MODULE=${target} EIGEN_MPL2_ONLY)
  # Contraction would break the double-double arithmetic; kernels fuse explicitly.
  target_compile_options(${target} PRIVATE ${flags_${level}} -ffp-contract=off -fno-math-errno
                                           -Wall -Wextra -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND level STREQUAL "avx512")
    # GCC 12 reports the deliberately undefined registers in its own AVX-512 headers.
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized -Wno-uninitialized)
  endif()
  if(LINEAL_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(LINEAL_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${LINEAL_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${LINEAL_SANITIZE})
  endif()
  install(TARGETS ${target} DESTINATION lineal)
endforeach()

Python_add_library(_cpu MODULE WITH_SOABI cpp/bindings/cpu.cpp)
install(TARGETS _cpu DESTINATION lineal)
