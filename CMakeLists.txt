# Builds and installs the C library alone, with no Python. See docs/embedding.md.
cmake_minimum_required(VERSION 3.18)

file(STRINGS src_c/include/armgemm.h version_line REGEX "#define AG_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(armgemm VERSION ${version} LANGUAGES C
        DESCRIPTION "Convolutional network operators for Arm CPUs")

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

option(BUILD_SHARED_LIBS "Build a shared library in place of a static one" OFF)
option(ARMGEMM_BUILD_TESTS "Build the C tests and the example" OFF)
set(ARMGEMM_SANITIZE "" CACHE STRING "Sanitizers for all targets: address,undefined or thread")

if(ARMGEMM_SANITIZE)
    # Instrumented kernels take minutes to compile if they are inlined and unrolled.
    set(optimization -Og -Dalways_inline= -DAG_CHECK_CONTRACTS)
    add_compile_options(-g1 -fsanitize=${ARMGEMM_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${ARMGEMM_SANITIZE})
else()
    # The kernels are tuned at -O2, and are many times slower with no optimization.
    set(optimization $<$<NOT:$<CONFIG:Debug>>:-O2>)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src_c/*.c)
add_library(armgemm ${sources})
add_library(armgemm::armgemm ALIAS armgemm)
target_include_directories(armgemm
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src_c/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE src_c)
target_link_libraries(armgemm PRIVATE Threads::Threads m)
target_compile_options(armgemm PRIVATE ${optimization})
# Workers run the library's code until the process ends, so it is never unloaded.
target_link_options(armgemm PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)
set_target_properties(armgemm PROPERTIES
    C_STANDARD 11
    C_EXTENSIONS OFF
    C_VISIBILITY_PRESET hidden
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

install(TARGETS armgemm EXPORT armgemm-targets)
install(FILES src_c/include/armgemm.h src_c/include/armgemm_model.h TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/armgemm)
install(EXPORT armgemm-targets NAMESPACE armgemm:: DESTINATION ${package_dir})
write_basic_package_version_file(armgemm-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/armgemm-config.cmake ${PROJECT_BINARY_DIR}/armgemm-config-version.cmake
        DESTINATION ${package_dir})

# Paths in the pkg-config file are relative to it, so `cmake --install --prefix` keeps them true.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/armgemm.pc.in armgemm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/armgemm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(ARMGEMM_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests/c)
endif()
