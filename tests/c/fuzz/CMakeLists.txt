add_library(cases OBJECT arrays.c conversions.c correlation.c draw.c frames.c images.c layers.c
            plane.c pooling.c products.c resources.c slice.c trial.c)
target_link_libraries(cases PUBLIC armgemm Threads::Threads m)
# The references are most of the time, and it is not they that are under test.
target_compile_options(cases PRIVATE -O2 -fno-sanitize=address,undefined)
foreach(function posix_memalign free pthread_create pthread_attr_init pthread_key_create
                 pthread_setspecific pthread_atfork sched_getaffinity)
    target_link_options(cases PUBLIC LINKER:--wrap=${function})
endforeach()

foreach(program fuzz test_failures test_threads)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} PRIVATE cases)
endforeach()
add_test(NAME fuzz COMMAND fuzz -n 1000)
