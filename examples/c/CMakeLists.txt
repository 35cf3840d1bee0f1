# An application's own build, against an installed armgemm.
cmake_minimum_required(VERSION 3.18)
project(camera LANGUAGES C)

find_package(armgemm REQUIRED)
add_executable(camera camera.c)
target_link_libraries(camera PRIVATE armgemm::armgemm)
