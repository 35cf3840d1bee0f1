// Runs any saved model in the ways that must not change its results: again, from memory, from many
// threads, on unaligned inputs, and after each allocation in turn has failed.
//
// It takes pairs of paths: an .agm file, and one that has for each input its rank and its sizes as
// int64, and then its elements. The library's allocations come here first, which needs ELF.
#define _GNU_SOURCE
#include <armgemm_model.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PORTS = 8, THREADS = 4, RUNS = 3 };

static const char *model_path;

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(bool holds, const char *text, int line) {
    if (holds) return;
    fprintf(stderr, "%s, line %d: %s (latest error: %s)\n", model_path, line, text,
            ag_error_message());
    exit(1);
}

// ---- Allocations

// Each thread counts its own.
static _Thread_local long allocations;
// The allocations with these numbers, and those between, fail.
static _Thread_local long first_failing = LONG_MAX;
static _Thread_local long last_failing;

int posix_memalign(void **memory, size_t alignment, size_t bytes) {
    const long number = allocations++;
    if (first_failing <= number && number <= last_failing) return ENOMEM;
    union {
        void *symbol;
        int (*call)(void **, size_t, size_t);
    } real = {dlsym(RTLD_NEXT, "posix_memalign")};
    return real.call(memory, alignment, bytes);
}

// ---- A model, with its inputs and the outputs of a plain run

typedef struct subject {
    ag_model *model;
    const ag_model_info *info;
    ag_tensor inputs[MAX_PORTS];
    ag_session *session;  // which holds the outputs
    ag_tensor expected[MAX_PORTS];
} subject;

static void read_inputs(subject *given, const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file);
    for (int i = 0; i < given->info->input_count; i++) {
        const ag_port *port = &given->info->inputs[i];
        ag_tensor *x = &given->inputs[i];
        int64_t rank;
        int64_t shape[AG_MAX_RANK];
        CHECK(fread(&rank, sizeof rank, 1, file) == 1 && rank <= AG_MAX_RANK);
        CHECK(fread(shape, sizeof *shape, (size_t)rank, file) == (size_t)rank);
        CHECK(ag_tensor_init(x, NULL, port->frames ? AG_UINT8 : port->type, rank, shape) == AG_OK);
        const size_t bytes = (size_t)ag_tensor_bytes(x);
        x->data = malloc(bytes);
        CHECK(fread(x->data, 1, bytes, file) == bytes);
    }
    fclose(file);
}

static void check_outputs(const subject *given, const ag_tensor *outputs) {
    for (int i = 0; i < given->info->output_count; i++) {
        const ag_tensor *expected = &given->expected[i];
        CHECK(outputs[i].type == expected->type && outputs[i].rank == expected->rank);
        CHECK(!memcmp(outputs[i].shape, expected->shape, (size_t)expected->rank * sizeof(int64_t)));
        CHECK(!memcmp(outputs[i].data, expected->data, (size_t)ag_tensor_bytes(expected)));
    }
}

static void check_run(const subject *given, ag_session *session, const ag_tensor *inputs) {
    ag_tensor outputs[MAX_PORTS];
    CHECK(ag_session_run(session, inputs, outputs) == AG_OK);
    check_outputs(given, outputs);
}

// In a new session of `model`.
static void check_that_only_the_first_run_allocates(const subject *given, const ag_model *model,
                                                    const ag_tensor *inputs) {
    ag_session *session;
    CHECK(ag_session_create(model, &session) == AG_OK);
    const long at_start = allocations;
    check_run(given, session, inputs);
    const long after_first = allocations;
    CHECK(after_first > at_start);
    for (int run = 1; run < RUNS; run++) check_run(given, session, inputs);
    // In the pool, a thread's scratch grows when it first takes a larger task, which may be any
    // time.
    CHECK(allocations == after_first || ag_get_num_threads() > 1);
    ag_session_destroy(session);
}

// ---- The tests

static void test_a_copy_in_memory(const subject *given) {
    FILE *file = fopen(model_path, "rb");
    CHECK(file && !fseek(file, 0, SEEK_END));
    const size_t bytes = (size_t)ftell(file);
    rewind(file);
    char *memory = malloc(1 + bytes);
    char *unaligned = memory + 1;
    CHECK(fread(unaligned, 1, bytes, file) == bytes);
    fclose(file);
    ag_model *model;
    CHECK(ag_model_from_memory(unaligned, (int64_t)bytes, &model) == AG_OK);
    free(memory);
    check_that_only_the_first_run_allocates(given, model, given->inputs);
    ag_model_destroy(model);
}

static void test_unaligned_inputs(const subject *given) {
    ag_tensor inputs[MAX_PORTS];
    for (int i = 0; i < given->info->input_count; i++) {
        const size_t bytes = (size_t)ag_tensor_bytes(&given->inputs[i]);
        inputs[i] = given->inputs[i];
        inputs[i].data = memcpy((char *)malloc(1 + bytes) + 1, inputs[i].data, bytes);
    }
    check_that_only_the_first_run_allocates(given, given->model, inputs);
    for (int i = 0; i < given->info->input_count; i++) free((char *)inputs[i].data - 1);
}

static bool have_same_kind(const ag_tensor *a, const ag_tensor *b) {
    return a->type == b->type && a->rank == b->rank &&
           !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape);
}

// Only for a model whose first output suits its first input. It is given that input's values.
static void test_feeding_back(const subject *given) {
    if (!given->info->input_count || !have_same_kind(given->inputs, given->expected)) return;
    ag_session *session;
    ag_tensor inputs[MAX_PORTS], outputs[MAX_PORTS];
    CHECK(ag_session_create(given->model, &session) == AG_OK);
    CHECK(ag_session_run(session, given->inputs, outputs) == AG_OK);
    const long after_first = allocations;
    memcpy(inputs, given->inputs, sizeof inputs);
    inputs[0] = outputs[0];
    memcpy(inputs[0].data, given->inputs[0].data, (size_t)ag_tensor_bytes(inputs));
    check_run(given, session, inputs);
    CHECK(allocations == after_first);
    ag_session_destroy(session);
}

static void *run_in_own_session(void *argument) {
    const subject *given = argument;
    check_that_only_the_first_run_allocates(given, given->model, given->inputs);
    return NULL;
}

static void test_many_threads(subject *given) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        CHECK(!pthread_create(&threads[i], NULL, run_in_own_session, given));
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

typedef struct attempt {
    const subject *given;
    long first_failing;
    long last_failing;
    bool has_failed;
} attempt;

// Whatever was made before the failure must still work after it.
static void *fail_then_retry(void *argument) {
    attempt *how = argument;
    first_failing = how->first_failing;
    last_failing = how->last_failing;
    ag_model *model = NULL;
    ag_session *session = NULL;
    ag_tensor outputs[MAX_PORTS];
    ag_status status = ag_model_load(model_path, &model);
    if (status == AG_OK) status = ag_session_create(model, &session);
    if (status == AG_OK) status = ag_session_run(session, how->given->inputs, outputs);
    how->has_failed = allocations > first_failing;
    first_failing = LONG_MAX;
    if (status == AG_OK) {
        check_outputs(how->given, outputs);
    } else {
        CHECK(how->has_failed && status == AG_OUT_OF_MEMORY);
        CHECK(strstr(ag_error_message(), "cannot allocate"));
        if (session) check_run(how->given, session, how->given->inputs);
    }
    ag_session_destroy(session);
    ag_model_destroy(model);
    return NULL;
}

// Each attempt has a new thread, which has no scratch yet. Returns how many allocations there are.
static long test_failures(const subject *given, bool are_lasting) {
    for (long first = 0;; first++) {
        attempt how = {given, first, .last_failing = are_lasting ? LONG_MAX : first};
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, fail_then_retry, &how));
        pthread_join(thread, NULL);
        if (!how.has_failed) return first;
    }
}

static long test_model(const char *inputs_path) {
    subject given;
    CHECK(ag_set_num_threads(1) == AG_OK);
    CHECK(ag_model_load(model_path, &given.model) == AG_OK);
    given.info = ag_model_get_info(given.model);
    CHECK(given.info->input_count <= MAX_PORTS && given.info->output_count <= MAX_PORTS);
    read_inputs(&given, inputs_path);
    CHECK(ag_session_create(given.model, &given.session) == AG_OK);
    CHECK(ag_session_run(given.session, given.inputs, given.expected) == AG_OK);

    test_a_copy_in_memory(&given);
    test_unaligned_inputs(&given);
    test_feeding_back(&given);
    test_many_threads(&given);
    const long failures = test_failures(&given, false) + test_failures(&given, true);
    CHECK(ag_set_num_threads(THREADS) == AG_OK);
    test_many_threads(&given);

    ag_session_destroy(given.session);
    for (int i = 0; i < given.info->input_count; i++) free(given.inputs[i].data);
    ag_model_destroy(given.model);
    return failures;
}

int main(int count, char **arguments) {
    long failures = 0;
    for (int i = 1; i + 1 < count; i += 2) {
        model_path = arguments[i];
        failures += test_model(arguments[i + 1]);
    }
    printf("%d models passed, and %ld allocations failed in turn\n", count / 2, failures);
    return 0;
}
