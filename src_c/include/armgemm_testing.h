// For the project's own tests and benchmarks. This header is not installed, and may change in any
// release.
#ifndef ARMGEMM_TESTING_H
#define ARMGEMM_TESTING_H

#include "armgemm_graph.h"

// ---- Layers

// The name of each method of convolution that can use the layer's weights, and then NULL.
AG_API const char *ag_layer_method(const ag_layer *layer, int index);

// Has the layer use one of those methods wherever it can, whatever that costs. For Winograd,
// `points` is the size of its transforms, or 0 for the cheapest. ag_layer_algorithm shows what came
// of it. No call may be running on the layer.
AG_API ag_status ag_layer_force(ag_layer *layer, const char *method, int points);

// As ag_layer_algorithm, but with the method's own name, as users see several of them as "direct".
AG_API ag_status ag_layer_chosen_method(const ag_layer *layer, const ag_tensor *x,
                                        const char **method);

// Tells the layer that its input's height or width will vary, as a model with an open size does.
AG_API void ag_layer_vary_plane(ag_layer *layer);
// For how many Winograd tiles the layer holds transformed weights, over all its phases.
AG_API int ag_layer_transforms(const ag_layer *layer);

// ---- Threads

typedef struct ag_job_watcher {
    // Is given a job's estimated cycles, the threads that it is cut for, and its tasks.
    void (*take)(void *context, double cycles, int64_t threads, int64_t tasks);
    void *context;
} ag_job_watcher;

// Shows the watcher each job that this thread starts from now on. Zeros end that.
AG_API void ag_watch_jobs(ag_job_watcher watcher);

// ---- Sessions

// Whether its plans may run steps in strips, as they do at first.
AG_API void ag_session_allow_strips(ag_session *session, bool allowed);

typedef struct ag_session_counts {
    int64_t segments;  // in all the graphs of its model
    int64_t plans_made;
    int64_t arena_bytes;
} ag_session_counts;

AG_API ag_session_counts ag_count_session(const ag_session *session);

// The bytes of the arena between which one view of a step lies.
typedef struct ag_access {
    int64_t time;    // of the step; those of a chain all have one
    int64_t buffer;  // the same for views of one tensor
    int64_t first;
    int64_t end;
} ag_access;

// Gives `take` those of the plan that ran last, in a model of one segment.
AG_API void ag_list_accesses(const ag_session *session,
                             void (*take)(void *context, const ag_access *access), void *context);

#endif
