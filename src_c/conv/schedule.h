// Choosing the method of a convolution, preparing it, and executing it.
#pragma once

#include "conv/method.h"
#include "runtime/pool.h"

// Every method, and then NULL. Of equal estimates the first wins.
extern const ag_method *const ag_methods[];

// Completes `schedule->convolution`, whose bank, settings, images and geometry are set, and gives
// it the cheapest method that its settings allow.
void ag_choose_method(ag_schedule *schedule);
void ag_name_algorithm(const ag_schedule *schedule, char name[AG_NAME_BYTES]);

// The images of a layer. Its convolutions each have the same input, and a view of the other two.
typedef struct ag_layer_images {
    ag_image in;
    ag_image residual;
    ag_image out;
} ag_layer_images;

// Convolutions that write disjoint outputs, and so can share the threads of one job.
typedef struct ag_conv_job {
    ag_schedule *schedules;  // whose methods are chosen
    int64_t count;
    int64_t prepared;  // how many of them hold what `prepare` gave them
    // Where the layer's images were when the schedules were made. Nothing is read from there.
    uintptr_t in_address;
    uintptr_t residual_address;
    uintptr_t out_address;
    ag_job job;
} ag_conv_job;

// Completes a job that has its `schedules` and `count`. Even after a failure it must be released.
ag_status ag_prepare_convolutions(ag_conv_job *job, const ag_layer_images *images);
// The next two take images like those of the first, at any addresses that are no less aligned. They
// do not change the job, so many threads may share it.
// Fails if the values of the input cannot be convolved.
ag_status ag_check_convolutions(const ag_conv_job *job, const ag_layer_images *images);
// Computes everything, or nothing if there is no memory for scratch.
ag_status ag_execute_convolutions(const ag_conv_job *job, const ag_layer_images *images);
void ag_release_convolutions(ag_conv_job *job);

// Computes a strip of rows by the method that was chosen for the whole images, so that each sum is
// the same. The first window starts at row `origin` of the strip's input. It changes the schedule,
// and has `runner` run the tasks. The method must hold nothing, which rules out Winograd.
ag_status ag_convolve_strip(ag_schedule *schedule, const ag_layer_images *strip, int64_t origin,
                            ag_runner *runner);

// Whether a float16 convolution that has just raised these flags of runtime/range_flags.h must be
// done again with float32 sums. ag_execute_convolutions sees to that itself.
bool ag_needs_wider_sums(const ag_schedule *schedule, unsigned flags);
