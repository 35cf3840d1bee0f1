// random(like): a list of float32, as long as the list `like`, drawn evenly from [0, 1). Each run
// draws new ones. With a seed, the runs of a loaded model make a sequence that is always the same.
//
// The elements of `like` are not read, but must not be known while planning: the node would then
// run once, with the plan. The generator is SplitMix64, which is not for secrets.
#include <stdatomic.h>
#include <string.h>

#include "primitives/shapes.h"
#include "runtime/clock.h"

typedef struct random_attributes {
    int64_t is_seeded;
    int64_t seed;
} random_attributes;

static const ag_field fields[] = {
    AG_FLAG_FIELD("is_seeded", random_attributes, is_seeded),
    AG_INTEGER_FIELD("seed", random_attributes, seed, 0, UINT32_MAX, 0),
    {0}};

typedef struct generator {
    random_attributes attributes;
    atomic_uint runs;  // which all sessions of the model count together
} generator;

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    (void)node;
    AG_TRY(ag_require_type(inputs[0], AG_FLOAT32));
    AG_REQUIRE(inputs[0]->rank == 1, "its input must be a list");
    *result = ag_like(inputs[0]);
    return AG_OK;
}

static ag_status load(ag_node *node, const ag_view *const *inputs, const ag_loading *loading) {
    (void)inputs;
    generator *made;
    AG_TAKE(made, loading->region, 1);
    made->attributes = *(const random_attributes *)node->attributes;
    atomic_init(&made->runs, 0);
    node->loaded = made;
    return AG_OK;
}

static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

// The time is read on each run, so that the children of a fork differ too.
static uint64_t seed_of(const generator *source) {
    if (source->attributes.is_seeded) return (uint64_t)source->attributes.seed;
    const double now = ag_seconds();
    uint64_t bits;
    memcpy(&bits, &now, sizeof bits);
    return mix(bits) ^ (uintptr_t)source;
}

static ag_status execute(const ag_step *step) {
    generator *source = *(generator *const *)step->options;
    const ag_view *out = step->views;
    uint64_t state = mix(mix(seed_of(source)) + atomic_fetch_add(&source->runs, 1));
    for (int64_t i = 0; i < out->shape[0]; i++) {
        state += UINT64_C(0x9E3779B97F4A7C15);
        const int32_t top_bits = (int32_t)(mix(state) >> 40);
        *(float *)(ag_address(out) + i * out->strides[0]) = (float)top_bits * 0x1p-24f;
    }
    return AG_OK;
}

static const ag_operation operation = {
    .name = "random", .results = 1, .options_bytes = sizeof(generator *), .execute = execute};

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    (void)inputs;
    generator *source = node->loaded;
    *result = ag_new_tensor(builder, result, AG_FLOAT32, ag_row_major(1));
    AG_EMIT(builder, &operation, &source, *result);
}

const ag_primitive ag_random_primitive = {.name = "random",
                                          AG_ATTRIBUTES(random_attributes, fields),
                                          .min_inputs = 1,
                                          .max_inputs = 1,
                                          .results = 1,
                                          .infer = infer,
                                          .load = load,
                                          .plan = plan};
