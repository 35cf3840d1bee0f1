# The C tests and the examples. The top-level build adds this folder if ARMGEMM_BUILD_TESTS is on.
#
# It is also a project of its own, which tests the objects that pip compiled and so saves compiling
# the library again: cmake -S tests/c -B build/tests -DARMGEMM_OBJECTS=$PWD/build/temp.PLATFORM
cmake_minimum_required(VERSION 3.18)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)

if(NOT TARGET armgemm)
    project(armgemm_tests LANGUAGES C)
    enable_testing()
    set(THREADS_PREFER_PTHREAD_FLAG ON)
    find_package(Threads REQUIRED)
    file(GLOB_RECURSE objects RELATIVE ${root} ${root}/src_c/*.c)
    list(TRANSFORM objects REPLACE "(.*)\\.c$" "${ARMGEMM_OBJECTS}/\\1.o")
    add_library(armgemm STATIC ${objects})
    set_target_properties(armgemm PROPERTIES LINKER_LANGUAGE C)
    target_include_directories(armgemm PUBLIC ${root}/src_c/include)
    target_link_libraries(armgemm PRIVATE Threads::Threads m)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

foreach(source test_api.c ${root}/examples/c/camera.c)
    get_filename_component(program ${source} NAME_WE)
    add_executable(${program} ${source})
    target_link_libraries(${program} PRIVATE armgemm m)
    add_test(NAME ${program} COMMAND ${program})
endforeach()

# Built only when it is named, as it needs stb_image, and a trained model to run.
add_executable(classify EXCLUDE_FROM_ALL ${root}/examples/c/classify.c)
target_link_libraries(classify PRIVATE armgemm m -static)

# This and test_sessions take saved models, so tests/model_programs.py runs them.
add_executable(test_model_api test_model_api.c)
target_link_libraries(test_model_api PRIVATE armgemm)

# A fully static program cannot load a plugin, nor find the allocator that it stands in front of.
if(NOT CMAKE_EXE_LINKER_FLAGS MATCHES "-static( |$)")
    add_library(plugin MODULE plugin.c)
    target_link_libraries(plugin PRIVATE armgemm)
    add_executable(test_unloading test_unloading.c)
    target_link_libraries(test_unloading PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    add_test(NAME test_unloading COMMAND test_unloading $<TARGET_FILE:plugin>)
    add_executable(test_sessions test_sessions.c)
    target_link_libraries(test_sessions PRIVATE armgemm Threads::Threads ${CMAKE_DL_LIBS})
endif()

# These stand between the library and the system, which takes a static link and --wrap.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT BUILD_SHARED_LIBS)
    add_subdirectory(fuzz fuzzing)
endif()
