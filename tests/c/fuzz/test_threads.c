// Eight threads share new layers while another changes the thread count. For ThreadSanitizer.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "arrays.h"

enum { CALLERS = 8, ROUNDS = 3, CHANNELS = 32 };
// They take more Winograd tilings than a layer keeps, so that weights are dropped while in use.
static const ag_size2d planes[] = {{24, 24}, {4, 4}, {8, 8}, {2, 40}, {12, 12}};

static const array *inputs[COUNT(planes)];
static ag_tensor expected[COUNT(planes)];
static ag_layer *shared;
static atomic_int calls, wrong;
static atomic_bool done;

static ag_tensor run(ag_layer *layer, const ag_tensor *x) {
    ag_tensor out;
    if (ag_layer_infer(layer, x, &out) != AG_OK) abort();
    out.data = malloc((size_t)ag_tensor_bytes(&out));
    if (ag_layer_run(layer, x, NULL, &out) != AG_OK) abort();
    return out;
}

static void *call_layer(void *argument) {
    FOR(i, COUNT(planes)) {
        int64_t size = calls++ % COUNT(planes);
        ag_tensor out = run(shared, &inputs[size]->tensor);
        wrong += memcmp(out.data, expected[size].data, (size_t)ag_tensor_bytes(&out)) != 0;
        free(out.data);
    }
    return argument;
}

static void *change_thread_count(void *argument) {
    for (int64_t turn = 0; !done; sched_yield()) ag_set_num_threads(1 + turn++ % 8);
    return argument;
}

static pthread_t start(void *(*function)(void *)) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, NULL)) abort();
    return thread;
}

static ag_layer *new_layer(const array *weight) {
    ag_conv2d_options options = ag_conv2d_defaults();
    options.sliding.same_padding = true;
    ag_layer *layer;
    if (ag_conv2d_create(&weight->tensor, NULL, &options, &layer) != AG_OK) abort();
    return layer;
}

int main(void) {
    start_drawing(0);
    ag_set_num_threads(1);
    const array *weight = new_input(&OUTLINE(AG_FLOAT32, 3, 3, CHANNELS, CHANNELS));
    ag_layer *alone = new_layer(weight);
    FOR(i, COUNT(planes)) {
        inputs[i] = new_input(&OUTLINE(AG_FLOAT32, planes[i].height, planes[i].width, CHANNELS));
        expected[i] = run(alone, &inputs[i]->tensor);
    }
    ag_layer_destroy(alone);

    pthread_t changer = start(change_thread_count), callers[CALLERS];
    FOR(round, ROUNDS) {
        shared = new_layer(weight);
        FOR(i, CALLERS) callers[i] = start(call_layer);
        FOR(i, CALLERS) pthread_join(callers[i], NULL);
        ag_layer_destroy(shared);
    }
    done = true;
    pthread_join(changer, NULL);
    printf("%d calls, %d wrong\n", calls, wrong);
    return wrong != 0;
}
