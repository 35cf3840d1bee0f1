#include "trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "resources.h"

enum {
    MOST_ELEMENTS = 1 << 20,
    MOST_TERMS = 1 << 26,
    CHECKED_TERMS = 1 << 20,  // past these, a sample of the result is checked
    FEWEST_CHECKED = 64,
};

const family families[] = {
    {"conv2d", try_conv2d},
    {"conv_transpose2d", try_conv_transpose2d},
    {"conv_gemm", try_conv_gemm},
    {"dense", try_dense},
    {"gemm", try_gemm},
    {"pool2d", try_pool2d},
    {"correlation", try_correlation},
    {"preprocess", try_preprocess},
    {"slice", try_slice},
    {"slice_grad", try_slice_grad},
    {"quantize", try_quantize},
    {"dequantize", try_dequantize},
    {"infer_plane", try_infer_plane},
};
const int family_count = COUNT(families);

outcome try_case(const family *kind, uint64_t seed) {
    start_drawing(seed);
    *notes = 0;
    ag_set_num_threads(ONE_OF(1, 1, 2, 3, 4, 7));
    note("%s, case %" PRIu64 ", on %" PRId64 " threads\n", kind->name, seed, ag_get_num_threads());
    outcome result = kind->try_one();
    while (array_count) free_last_array();
    return result;
}

// ---- Reports

char *notes = (char[NOTES_BYTES]){0};

void note(const char *format, ...) {
    va_list values;
    va_start(values, format);
    size_t used = strlen(notes);
    vsnprintf(notes + used, NOTES_BYTES - used, format, values);
    va_end(values);
}

void fail(const char *reason) {
    note("%s (latest error: %s)\n", reason, ag_error_message());
    _Exit(1);
}

static void note_list(const char *name, const int64_t *values, int64_t count) {
    note("%s", name);
    FOR(i, count) note(" %" PRId64, values[i]);
}

static void note_array(const array *x) {
    note("  type %d at %p,", x->tensor.type, x->tensor.data);
    note_list(" shape", x->tensor.shape, x->tensor.rank);
    note_list(", strides", x->tensor.strides, x->tensor.rank);
    note("\n");
}

// ---- Values

// The documented bounds, as a share of the largest output before the activation.
static double tolerance(const trial *call, double largest) {
    ag_type type = call->result.type;
    if (call->is_exact || type > AG_FLOAT16) return 0;
    if (call->activation.kind != AG_IDENTITY) largest = fmax(largest, 1);  // which rounds too
    return type == AG_FLOAT32 ? 2e-5 * largest : 1e-2 * largest + 0x1p-24;
}

static void check_values(const trial *call, const array *out) {
    int64_t count = (int64_t)count_elements(&out->tensor), index[AG_MAX_RANK], worst = 0;
    int64_t checked = least(count, (int64_t)(CHECKED_TERMS / (call->terms + 8)) + FEWEST_CHECKED);
    double largest = 0, worst_error = 0;
    FOR(i, checked) {
        int64_t n = checked == count ? i : i ? between(0, count - 1) : count - 1;
        unravel(&out->tensor, n, index);
        exact sum = call->expect(call->context, index);
        double wanted = activate(&call->activation, sum.value);
        double got = decode(out->first + offset_of(out, index), out->tensor.type);
        if (isfinite(sum.value)) largest = fmax(largest, fmax(fabs(sum.value), sum.size));
        // The formula of an activation may be 0 times infinity, where its limit is as good.
        if (got == wanted || (isnan(wanted) && (isnan(got) || isinf(sum.value)))) continue;
        double error = isnan(got - wanted) ? INFINITY : fabs(got - wanted);
        if (error > worst_error) worst_error = error, worst = n;
    }
    if (worst_error <= tolerance(call, largest) + call->slack) return;
    unravel(&out->tensor, worst, index);
    note_list("  at", index, out->tensor.rank);
    note(": %g, not %g, where the largest is %g\n",
         decode(out->first + offset_of(out, index), out->tensor.type),
         activate(&call->activation, call->expect(call->context, index).value), largest);
    fail("the result is wrong");
}

// ---- Memory

// Puts back the elements of `out`, so that any difference left is a stray write.
static void undo(const array *out) {
    int64_t index[AG_MAX_RANK] = {0};
    for (bool more = out->bytes; more; more = advance(&out->tensor, index)) {
        int64_t offset = offset_of(out, index);
        memcpy(out->first + offset, out->before + offset, (size_t)item_bytes(out->tensor.type));
    }
}

static void check_unchanged(const char *reason) {
    for (const array *x = arrays; x < arrays + array_count; x++) {
        if (memcmp(x->first, x->before, (size_t)x->bytes)) fail(reason);
    }
}

// Makes a tensor one that cannot exist, or one that differs from the inferred result.
static void spoil(ag_tensor *tensor, bool is_inferred) {
    if (!tensor->rank || !count_elements(tensor)) return;
    int64_t axis = between(0, tensor->rank - 1), way = between(0, is_inferred ? 6 : 4);
    if (way == 0) tensor->type = (ag_type)ONE_OF(-1, 64, INT32_MAX);
    if (way == 1) tensor->rank = ONE_OF(-1, AG_MAX_RANK + 1, INT64_MIN, INT64_MAX);
    if (way == 2) tensor->shape[axis] = ONE_OF(-1, INT64_MIN, INT64_MAX, (INT64_C(1) << 48) + 1);
    if (way == 3) tensor->strides[axis] = ONE_OF(INT64_MIN, INT64_MAX, INT64_C(1) << 49);
    if (way == 4) tensor->data = NULL;
    if (way == 5) tensor->shape[axis]--;
    if (way == 6) tensor->type = tensor->type == AG_INT32 ? AG_FLOAT16 : AG_INT32;
    note("  tensor spoiled in way %d\n", (int)way);
    require(false);
}

// Scratch is bounded, and packed weights and a copy of the result grow with the arrays.
static void limit_memory(void) {
    double bytes = 8 << 20;
    FOR(i, array_count) bytes += 256 * count_elements(&arrays[i].tensor);
    most_allocated_bytes = (size_t)bytes;
}

// ---- The verdict

static outcome check_refusal(ag_status status) {
    check_unchanged("a call that failed wrote to memory");
    if (!*ag_error_message()) fail("an error has no message");
    if (status == AG_OUT_OF_MEMORY) return NO_MEMORY;
    if (is_valid()) fail("a valid call was refused");
    return REFUSED;
}

// FNV-1a over the elements of a result. All NaNs count as one, as a compiler may swap the operands
// of an instruction, which picks another's sign and payload.
static uint64_t hash_of(const array *out) {
    uint64_t hash = 0xCBF29CE484222325;
    int64_t index[AG_MAX_RANK] = {0};
    for (bool more = out->bytes; more; more = advance(&out->tensor, index)) {
        const char *bytes = out->first + offset_of(out, index);
        const bool is_nan = isnan(decode(bytes, out->tensor.type));
        FOR(i, item_bytes(out->tensor.type)) {
            hash = (hash ^ (is_nan ? 0xFF : (uint8_t)bytes[i])) * 0x100000001B3;
        }
    }
    return hash;
}

static void check_other_threads(const trial *call, const array *out, uint64_t hash) {
    undo(out);
    ag_set_num_threads(ag_get_num_threads() % 4 + 1);
    if (call->run(call->context, &out->tensor) == AG_OK && hash_of(out) != hash) {
        fail("the bits depend on the number of threads");
    }
}

uint64_t *digest;

static outcome run_and_check(const trial *call, const ag_tensor *outline) {
    array *out = chance(0.1) ? new_output_within(outline, arrays) : NULL;
    if (!out) out = new_output(outline);
    note_array(out);
    limit_memory();
    if (chance(0.03)) {
        array *victim = &arrays[between(0, array_count - 1)];
        spoil(&victim->tensor, victim == out && call->infer);
    }
    ag_status status = call->run(call->context, &out->tensor);
    if (status != AG_OK) return check_refusal(status);
    if (!is_valid()) fail("an invalid call was accepted");
    check_values(call, out);
    const uint64_t hash = hash_of(out);
    if (digest) *digest = *digest * 31 + hash;
    if (chance(0.2)) check_other_threads(call, out, hash);
    undo(out);
    check_unchanged("memory outside the result was written");
    return RIGHT;
}

static bool same_outline(const ag_tensor *a, const ag_tensor *b) {
    return a->type == b->type && a->rank == b->rank &&
           !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape);
}

static double bytes_if_not_empty(const ag_tensor *tensor) {
    double bytes = (double)item_bytes(tensor->type);
    FOR(axis, tensor->rank) bytes *= (double)greatest(tensor->shape[axis], 1);
    return bytes;
}

outcome judge(const trial *call) {
    FOR(i, array_count) note_array(&arrays[i]);
    limit_memory();
    if (call->run) require(bytes_if_not_empty(&call->result) <= 0x1p48);
    ag_tensor inferred = call->result;
    if (call->infer) {
        memset(&inferred, 0xFF, sizeof inferred);
        ag_status status = call->infer(call->context, &inferred);
        if (status != AG_OK) {
            // Running must refuse it too, whatever it is given for the result.
            if (status != AG_OUT_OF_MEMORY && !is_valid() && call->run) {
                return run_and_check(call, &OUTLINE(call->result.type, 1, 1, 1, 1));
            }
            return check_refusal(status);
        }
        if (is_valid() && !same_outline(&inferred, &call->result)) fail("the shape is wrong");
    }
    if (!call->run && !is_valid()) fail("an invalid call was accepted");
    if (!call->run) return RIGHT;
    if (bytes_if_not_empty(&inferred) > 4 * MOST_ELEMENTS ||
        count_elements(&inferred) * call->terms > MOST_TERMS) {
        return RIGHT_SHAPE;
    }
    return run_and_check(call, &inferred);
}
