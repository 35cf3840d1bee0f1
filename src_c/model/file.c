// Reads an .agm file, which docs/format.md describes: a header, a directory, and the constants.
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/interface.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "steps/limits.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "a file's constants are little-endian, and are used as they are"
#endif

enum { VERSION = 1, HEADER_BYTES = 64, ALIGNMENT = 64, CHECKSUM_BYTES = 16 };
static const char magic[8] = {(char)0x89, 'A', 'G', 'M', '\r', '\n', 0x1A, '\n'};

// A stretch of the file. Zeros follow it, up to a multiple of ALIGNMENT.
typedef struct block {
    int64_t offset;
    int64_t bytes;
    uint64_t sums[2];
} block;

typedef struct model_file {
    FILE *stream;  // or NULL, for one in memory
    const char *data;
    int64_t bytes;
    block *constants;
    ag_region region;
} model_file;

// ---- Blocks

// Fletcher's sums, of 32-bit words and modulo 2^64. They run at the speed of memory, where a CRC
// would take longer than packing the weights does.
void ag_checksum(const void *data, int64_t bytes, uint64_t sums[2]) {
    // Each lane sums every fourth word, so that the compiler can use vectors.
    enum { LANES = 4, STEP = 4 * LANES };
    uint64_t lane_sum[LANES] = {0};
    uint64_t lane_sum_of_sums[LANES] = {0};
    int64_t at = 0;
    for (; at + STEP <= bytes; at += STEP) {
        uint32_t words[LANES];
        memcpy(words, (const char *)data + at, STEP);
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++) {
            lane_sum[lane] += words[lane];
            lane_sum_of_sums[lane] += lane_sum[lane];
        }
    }
    // A word counts once for each word from it to the end, and so does the initial 1.
    uint64_t sum = 1;
    uint64_t sum_of_sums = (uint64_t)at / 4;
    for (uint64_t lane = 0; lane < LANES; lane++) {
        sum += lane_sum[lane];
        sum_of_sums += LANES * lane_sum_of_sums[lane] - lane * lane_sum[lane];
    }
    for (; at < bytes; at += 4) {
        uint32_t word = 0;
        if (at + 4 <= bytes) {
            memcpy(&word, (const char *)data + at, 4);
        } else {
            memcpy(&word, (const char *)data + at, (size_t)(bytes - at));
        }
        sum += word;
        sum_of_sums += sum;
    }
    sums[0] = sum;
    sums[1] = sum_of_sums;
}

static ag_status read_bytes(const model_file *file, int64_t offset, void *to, int64_t bytes) {
    AG_REQUIRE(bytes <= file->bytes - offset, "it is cut short");
    if (!file->stream) {
        if (bytes) memcpy(to, file->data + offset, (size_t)bytes);
        return AG_OK;
    }
    if (!fseeko(file->stream, offset, SEEK_SET) &&
        fread(to, 1, (size_t)bytes, file->stream) == (size_t)bytes) {
        return AG_OK;
    }
    AG_REQUIRE(!feof(file->stream), "it is cut short");
    return ag_fail(AG_IO_ERROR, "%s", strerror(errno));
}

static int64_t end_of(const block *stretch) {
    return ag_round_up(stretch->offset + stretch->bytes, ALIGNMENT);
}

static bool are_zeros(const void *data, int64_t bytes) {
    static const char zeros[ALIGNMENT];
    return !memcmp(data, zeros, (size_t)bytes);
}

static ag_status read_block(const model_file *file, const block *stretch, void *to) {
    char padding[ALIGNMENT];
    const int64_t end = stretch->offset + stretch->bytes;
    AG_TRY(read_bytes(file, stretch->offset, to, stretch->bytes));
    AG_TRY(read_bytes(file, end, padding, end_of(stretch) - end));
    uint64_t sums[2];
    ag_checksum(to, stretch->bytes, sums);
    AG_REQUIRE(
        !memcmp(sums, stretch->sums, sizeof sums) && are_zeros(padding, end_of(stretch) - end),
        "it is corrupt: the bytes from %" PRId64 " to %" PRId64 " do not match their checksum",
        stretch->offset, end_of(stretch));
    return AG_OK;
}

static ag_status read_sums(ag_reader *in, block *stretch) {
    AG_TRY(ag_read_unsigned(in, 8, &stretch->sums[0]));
    return ag_read_unsigned(in, 8, &stretch->sums[1]);
}

// ---- The header and the directory

static ag_status read_header(const model_file *file, block *directory) {
    unsigned char header[HEADER_BYTES];
    const int64_t present = ag_min(file->bytes, sizeof magic);
    AG_TRY(read_bytes(file, 0, header, present));
    AG_REQUIRE(
        !memcmp(header, magic, (size_t)present),
        "it does not start as an .agm file does; `armgemm convert` makes one of an ONNX file");
    AG_TRY(read_bytes(file, 0, header, HEADER_BYTES));
    ag_reader in = {.next = header + sizeof magic, .left = HEADER_BYTES - sizeof magic};
    uint64_t version;
    uint64_t bytes;
    AG_TRY(ag_read_unsigned(&in, 8, &version));
    AG_REQUIRE(version <= VERSION,
               "it has version %" PRIu64 " of the format, which " AG_NEEDS_LATER, version);
    AG_TRY(ag_read_unsigned(&in, 8, &bytes));
    AG_TRY(read_sums(&in, directory));
    AG_REQUIRE(version == VERSION && are_zeros(in.next, in.left), "its header is corrupt");
    AG_REQUIRE(bytes <= (uint64_t)(file->bytes - HEADER_BYTES), "it is cut short");
    directory->offset = HEADER_BYTES;
    directory->bytes = (int64_t)bytes;
    return ag_check_bytes("its directory", (double)bytes);
}

// Along an axis that it repeats on, a constant is stored once.
static ag_status read_outline(ag_reader *in, ag_view *view, int64_t *bytes) {
    int32_t repeats;
    AG_TRY(ag_read_kind(in, view));
    AG_TRY(ag_read_int32(in, "a constant's repeats", 0, (1 << view->rank) - 1, &repeats));
    *bytes = ag_type_bytes(view->type);
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        AG_REQUIRE(view->shape[axis] != AG_OPEN, "a constant has an open size");
        const bool is_repeated = repeats >> axis & 1 && view->shape[axis];
        view->strides[axis] = is_repeated ? 0 : *bytes;
        if (!is_repeated) *bytes *= view->shape[axis];
    }
    return AG_OK;
}

// The constants follow the directory in their order, so the file gives no offset to be trusted.
static ag_status list_constants(model_file *file, ag_reader *in, int64_t offset,
                                ag_model_parts *parts) {
    enum { MIN_ENTRY_BYTES = 12 + CHECKSUM_BYTES };
    int32_t count;
    ag_array *arrays;
    AG_TRY(ag_read_count(in, MIN_ENTRY_BYTES, &count));
    AG_TAKE(arrays, &file->region, count);
    AG_TAKE(file->constants, &file->region, count);
    for (int i = 0; i < count; i++) {
        ag_view view;
        block *stretch = &file->constants[i];
        stretch->offset = offset;
        AG_TRY(read_outline(in, &view, &stretch->bytes));
        AG_TRY(read_sums(in, stretch));
        arrays[i] = ag_array_of(&view);
        offset = end_of(stretch);
        AG_REQUIRE(offset <= file->bytes, "it is cut short");
    }
    AG_REQUIRE(offset == file->bytes, "it has %" PRId64 " bytes, but should have %" PRId64,
               file->bytes, offset);
    parts->constants = arrays;
    parts->constant_count = count;
    return AG_OK;
}

static ag_status fetch_constant(void *context, int64_t constant, void *memory, int64_t bytes) {
    const model_file *file = context;
    AG_ASSERT(bytes == file->constants[constant].bytes);
    return read_block(file, &file->constants[constant], memory);
}

// Once there is a model, it is the caller's to destroy, even after a failure.
static ag_status read_model(model_file *file, ag_precision precision, ag_model **model) {
    block directory;
    unsigned char *bytes;
    AG_TRY(read_header(file, &directory));
    AG_TAKE(bytes, &file->region, directory.bytes);
    AG_TRY(read_block(file, &directory, bytes));

    ag_reader in = {.next = bytes, .left = directory.bytes};
    ag_model_parts parts = {.fetch = fetch_constant, .context = file};
    int64_t saved;
    ag_text tables;
    AG_TRY(ag_read_choice(&in, "precision", ag_precision_name, &saved));
    AG_TRY(list_constants(file, &in, end_of(&directory), &parts));
    AG_TRY(ag_read_text(&in, &tables));
    parts.precision = precision == AG_AS_SAVED ? (ag_precision)saved : precision;
    parts.tables = tables.start;
    parts.table_bytes = tables.length;
    AG_TRY(ag_model_from_parts(&parts, model));
    AG_TRY(ag_read_interface(&in, *model));
    AG_REQUIRE(!in.left, "its directory goes on after its last part");
    return AG_OK;
}

// ---- The calls

static ag_status open_stream(model_file *file, const char *path) {
    file->stream = fopen(path, "rbe");
    const bool has_end = file->stream && !fseeko(file->stream, 0, SEEK_END);
    file->bytes = has_end ? ftello(file->stream) : -1;
    return file->bytes < 0 ? ag_fail(AG_IO_ERROR, "%s", strerror(errno)) : AG_OK;
}

ag_status ag_model_open(const char *path, const void *data, int64_t bytes, ag_precision precision,
                        ag_model **model) {
    AG_REQUIRE_GIVEN(model);
    model_file file = {.data = data, .bytes = bytes};
    ag_model *made = NULL;
    ag_status status = path ? open_stream(&file, path) : AG_OK;
    if (status == AG_OK) status = read_model(&file, precision, &made);
    if (file.stream) fclose(file.stream);
    ag_free_region(&file.region);
    if (status == AG_OK) {
        *model = made;
        return AG_OK;
    }
    ag_model_destroy(made);
    char cause[AG_MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", ag_error_message());
    return ag_fail(status == AG_INVALID_TYPE ? AG_INVALID_VALUE : status, "cannot load %.200s: %s",
                   path ? path : "the model", cause);
}

ag_status ag_model_load(const char *path, ag_model **model) {
    AG_REQUIRE_GIVEN(path);
    return ag_model_open(path, NULL, 0, AG_AS_SAVED, model);
}

ag_status ag_model_from_memory(const void *data, int64_t bytes, ag_model **model) {
    AG_REQUIRE_GIVEN(data);
    AG_TRY(ag_check_range("bytes", bytes, 0, AG_MAX_BYTES));
    return ag_model_open(NULL, data, bytes, AG_AS_SAVED, model);
}
