// Checks the calls of armgemm_model.h. It takes the path of a saved model whose output `next` is
// its input `state`, reversed along its rows, plus its input `step`. All three are (rows, 3).
#include <armgemm_model.h>
#include <stdio.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define SUCCEEDS(call) EXPECT((call) == AG_OK)
#define FAILS(call, status, words) EXPECT((call) == (status) && strstr(ag_error_message(), words))

enum { STATE, STEP, INPUTS };

static int failed;

static void expect(bool holds, const char *text, int line) {
    if (!holds) printf("line %d: %s (latest error: %s)\n", line, text, ag_error_message());
    failed += !holds;
}

static ag_tensor rows_of(float *values, int64_t rows) {
    ag_tensor x;
    SUCCEEDS(ag_tensor_init(&x, values, AG_FLOAT32, 2, (int64_t[]){rows, 3}));
    return x;
}

static bool holds(const ag_tensor *x, const float *values, int64_t rows) {
    return x->rank == 2 && x->shape[0] == rows && x->shape[1] == 3 &&
           !memcmp(x->data, values, (size_t)rows * 3 * sizeof(float));
}

static void test_ports_and_metadata(const ag_model *model) {
    const ag_model_info *info = ag_model_get_info(model);
    EXPECT(info->input_count == INPUTS && info->output_count == 1);
    const ag_port *state = &info->inputs[STATE];
    EXPECT(!strcmp(state->name, "state") && !strcmp(info->inputs[STEP].name, "step"));
    EXPECT(state->type == AG_FLOAT32 && state->rank == 2 && !state->frames);
    EXPECT(state->shape[0] == AG_OPEN && !strcmp(state->size_names[0], "rows"));
    EXPECT(state->shape[1] == 3 && !strcmp(state->size_names[1], ""));
    EXPECT(!strcmp(info->outputs->name, "next") && info->outputs->shape[1] == 3);
    EXPECT(info->metadata_count == 1 && !strcmp(info->metadata->key, "labels"));
    EXPECT(info->metadata->value_bytes == 7 && !memcmp(info->metadata->value, "cat\0dog", 8));
}

static void test_absent_arguments(const char *path, const ag_model *model, ag_session *session) {
    ag_model *no_model = NULL;
    ag_session *no_session = NULL;
    ag_tensor tensors[INPUTS] = {0};
    FAILS(ag_model_load(NULL, &no_model), AG_INVALID_VALUE, "path");
    FAILS(ag_model_load(path, NULL), AG_INVALID_VALUE, "model");
    FAILS(ag_model_from_memory(NULL, 64, &no_model), AG_INVALID_VALUE, "data");
    FAILS(ag_session_create(NULL, &no_session), AG_INVALID_VALUE, "model");
    FAILS(ag_session_create(model, NULL), AG_INVALID_VALUE, "session");
    FAILS(ag_session_run(NULL, tensors, tensors), AG_INVALID_VALUE, "session");
    FAILS(ag_session_run(session, NULL, tensors), AG_INVALID_VALUE, "inputs");
    FAILS(ag_session_run(session, tensors, NULL), AG_INVALID_VALUE, "outputs");
    FAILS(ag_set_model_limits(NULL), AG_INVALID_VALUE, "limits");
    EXPECT(!no_model && !no_session && !ag_model_get_info(NULL));
    ag_model_destroy(NULL);
    ag_session_destroy(NULL);
}

static void test_bad_files(void) {
    ag_model *model = NULL;
    FAILS(ag_model_load("/no/such/file.agm", &model), AG_IO_ERROR, "/no/such/file.agm");
    EXPECT(ag_model_load("/", &model) != AG_OK);
    FAILS(ag_model_from_memory("\x89"
                               "AGM",
                               4, &model),
          AG_INVALID_VALUE, "cut short");
    FAILS(ag_model_from_memory("plain text", 10, &model), AG_INVALID_VALUE, "armgemm convert");
    FAILS(ag_model_from_memory("", -1, &model), AG_INVALID_VALUE, "bytes");
    EXPECT(!model);
}

static void test_bad_inputs(ag_session *session) {
    float values[9] = {0};
    ag_tensor next;
    ag_tensor inputs[] = {rows_of(values, 2), rows_of(values, 3)};
    FAILS(ag_session_run(session, inputs, &next), AG_INVALID_VALUE, "do not broadcast");
    inputs[STEP].shape[1] = 2;
    FAILS(ag_session_run(session, inputs, &next), AG_INVALID_VALUE, "'step' has shape (3, 2)");
    inputs[STEP].type = AG_INT32;
    FAILS(ag_session_run(session, inputs, &next), AG_INVALID_TYPE, "'step' is int32");
    inputs[STEP] = rows_of(NULL, 2);
    EXPECT(ag_session_run(session, inputs, &next) == AG_INVALID_VALUE);
    inputs[STATE] = inputs[STEP] = rows_of(NULL, 0);
    SUCCEEDS(ag_session_run(session, inputs, &next));
    EXPECT(next.shape[0] == 0);
}

// The output is written over the very tensor that describes the input. The model reverses its rows,
// so it would go wrong if it read them in place.
static void test_an_output_as_the_next_input(ag_session *session) {
    float start[] = {1, 2, 3, 10, 20, 30};
    float step[] = {100, 100, 100, 0, 0, 0};
    ag_tensor inputs[] = {rows_of(start, 2), rows_of(step, 2)};
    for (int run = 0; run < 3; run++) SUCCEEDS(ag_session_run(session, inputs, &inputs[STATE]));
    EXPECT(holds(&inputs[STATE], (float[]){210, 220, 230, 101, 102, 103}, 2));

    // A part of it, in a run whose larger output needs new memory.
    static float zeros[3000];
    inputs[STATE].data = (float *)inputs[STATE].data + 3;
    inputs[STATE].shape[0] = 1;
    inputs[STEP] = rows_of(zeros, 1000);
    ag_tensor next;
    SUCCEEDS(ag_session_run(session, inputs, &next));
    EXPECT(next.shape[0] == 1000 && ((float *)next.data)[2999] == 103);
}

static void test_limits(ag_session *session) {
    const ag_model_limits usual = ag_get_model_limits();
    ag_model_limits tight = usual;
    tight.max_bytes = 1e6;
    SUCCEEDS(ag_set_model_limits(&tight));
    float row[] = {1, 2, 3};
    ag_tensor next;
    ag_tensor inputs[] = {rows_of(row, 1000000), rows_of(row, 1)};
    inputs[STATE].strides[0] = 0;
    FAILS(ag_session_run(session, inputs, &next), AG_OUT_OF_MEMORY, "max_bytes");
    inputs[STATE].shape[0] = 1;
    SUCCEEDS(ag_session_run(session, inputs, &next));
    EXPECT(holds(&next, (float[]){2, 4, 6}, 1));
    SUCCEEDS(ag_set_model_limits(&usual));
}

int main(int count, char **arguments) {
    ag_model *model = NULL;
    ag_session *session = NULL;
    EXPECT(count == 2 && ag_model_load(arguments[1], &model) == AG_OK);
    SUCCEEDS(ag_session_create(model, &session));
    if (failed) return 1;
    test_ports_and_metadata(model);
    test_absent_arguments(arguments[1], model, session);
    test_bad_files();
    test_bad_inputs(session);
    test_an_output_as_the_next_input(session);
    test_limits(session);
    ag_session_destroy(session);
    ag_model_destroy(model);
    printf("%d failed\n", failed);
    return failed > 0;
}
