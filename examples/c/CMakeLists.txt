# An application's own build, against an installed armgemm.
cmake_minimum_required(VERSION 3.18)
project(examples LANGUAGES C)

find_package(armgemm REQUIRED)
add_executable(camera camera.c)
target_link_libraries(camera PRIVATE armgemm::armgemm)

include(CheckIncludeFile)
check_include_file(stb/stb_image.h HAS_STB_IMAGE)
if(HAS_STB_IMAGE)
    add_executable(classify classify.c)
    target_link_libraries(classify PRIVATE armgemm::armgemm m)
endif()
