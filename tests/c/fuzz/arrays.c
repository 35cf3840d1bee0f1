#define _GNU_SOURCE
#include "arrays.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

array arrays[MOST_ARRAYS];
int array_count;

int64_t item_bytes(ag_type type) { return is_byte(type) ? 1 : type == AG_FLOAT16 ? 2 : 4; }

double count_elements(const ag_tensor *tensor) {
    double count = 1;
    FOR(axis, tensor->rank) count *= (double)tensor->shape[axis];
    return count;
}

void unravel(const ag_tensor *tensor, int64_t n, int64_t *index) {
    for (int64_t axis = tensor->rank - 1; axis >= 0; n /= tensor->shape[axis--]) {
        index[axis] = n % tensor->shape[axis];
    }
}

bool advance(const ag_tensor *tensor, int64_t *index) {
    for (int64_t axis = tensor->rank - 1; axis >= 0; index[axis--] = 0) {
        if (++index[axis] < tensor->shape[axis]) return true;
    }
    return false;
}

int64_t offset_of(const array *x, const int64_t *index) {
    int64_t offset = (char *)x->tensor.data - x->first;
    FOR(axis, x->tensor.rank) offset += index[axis] * x->tensor.strides[axis];
    return offset;
}

static double decode_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? (1024 + fraction) * 0x1p-25 * (1 << exponent)
                                 : fraction * 0x1p-24;
    return bits >> 15 ? -size : size;
}

typedef union item {
    float single;
    uint16_t half;
    int32_t wide;
    uint8_t byte;
} item;

double decode(const char *bytes, ag_type type) {
    if (is_byte(type)) return type == AG_INT8 ? *(const int8_t *)bytes : *(const uint8_t *)bytes;
    item value;
    if (type == AG_FLOAT16) return memcpy(&value, bytes, 2), decode_half(value.half);
    memcpy(&value, bytes, 4);
    return type == AG_INT32 ? (double)value.wide : value.single;
}

// ---- Places

// Sets the strides and the size of `x`, and returns the offset of its first element.
static int64_t draw_strides(array *x, bool may_repeat) {
    ag_tensor *tensor = &x->tensor;
    int64_t order[AG_MAX_RANK], item = item_bytes(tensor->type), stride = item, start = 0;
    bool permutes = chance(0.2), plain = chance(0.6), odd = chance(0.2);
    FOR(i, tensor->rank) {
        int64_t other = permutes ? between(0, i) : i;
        order[i] = i, order[i] = order[other], order[other] = i;
    }
    x->bytes = item;
    for (int64_t i = tensor->rank - 1; i >= 0; i--) {
        int64_t size = greatest(tensor->shape[order[i]], 1), *own = &tensor->strides[order[i]];
        if (!plain && chance(0.25)) stride += between(1, 5) * (odd ? 1 : item);
        *own = stride, stride *= size;
        if (!plain && may_repeat && chance(0.1)) *own = odd ? 0 : between(0, 1) * item;
        x->bytes += *own * (size - 1);
        if (!plain && chance(0.2)) start += *own * (size - 1), *own = -*own;
    }
    if (!count_elements(tensor)) x->bytes = start = 0;
    return start;
}

static void protect(const array *x, int protection) {
    int64_t page = sysconf(_SC_PAGESIZE);
    if (mprotect(x->mapping + page, (size_t)(x->mapped - 2 * page), protection)) abort();
}

static array *place(const ag_tensor *outline, bool may_repeat) {
    array *x = &arrays[array_count++];
    *x = (array){.tensor = *outline};
    int64_t start = draw_strides(x, may_repeat), page = sysconf(_SC_PAGESIZE);
    int64_t slack = chance(0.05) ? between(1, 3) : 0;  // which leaves it unaligned
    x->mapped = ((x->bytes + slack) / page + 3) * page;
    x->mapping = mmap(NULL, (size_t)x->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (x->mapping == MAP_FAILED) abort();
    protect(x, PROT_READ | PROT_WRITE);
    x->first = x->mapping + (chance(0.5) ? page + slack : x->mapped - page - x->bytes - slack);
    x->tensor.data = x->first + start;
    memset(x->first, 0xFF, (size_t)x->bytes);  // a gap that is read as a float is NaN
    return x;
}

static array *remember(array *x) {
    x->before = memcpy(malloc((size_t)x->bytes + 1), x->first, (size_t)x->bytes);
    return x;
}

void free_last_array(void) {
    array *x = &arrays[--array_count];
    if (x->mapping) munmap(x->mapping, (size_t)x->mapped);
    free(x->before);
}

// ---- Values

// Bytes come in the styles that break integer kernels: all at the ends of their range, or
// symmetric.
typedef enum byte_style { ANY_BYTE, ENDS, LOWEST, SYMMETRIC } byte_style;

static item draw_item(ag_type type, byte_style style) {
    uint32_t bits = (uint32_t)random_bits();
    if (type == AG_FLOAT32) return (item){.single = (float)(bits >> 8) * 0x1p-23f - 1};
    if (type == AG_FLOAT16) return (item){.half = (uint16_t)((bits & 0x8FFF) + (11 << 10))};
    if (type == AG_INT32) return (item){.wide = (int32_t)(bits >> 15) - 65536};
    uint32_t above_lowest = style == ANY_BYTE ? bits & 255
                            : style == ENDS   ? (bits & 1) * 255
                            : style == LOWEST ? 0
                                              : bits % 255 + 1;
    return (item){.byte = (uint8_t)((int)above_lowest + lowest_of(type))};
}

static array *fill(const ag_tensor *outline, int64_t wild_items) {
    array *x = place(outline, true);
    ag_type type = outline->type;
    byte_style style = chance(0.4) ? SYMMETRIC : (byte_style)between(ANY_BYTE, LOWEST);
    int64_t index[AG_MAX_RANK] = {0};
    size_t bytes = (size_t)item_bytes(type);
    for (bool more = x->bytes; more; more = advance(outline, index)) {
        item value = draw_item(type, style);
        memcpy(x->first + offset_of(x, index), &value, bytes);
    }
    FOR(i, x->bytes && type <= AG_FLOAT16 ? wild_items : 0) {
        item value = {.single = (float[]){NAN, INFINITY, -INFINITY}[between(0, 2)]};
        if (type == AG_FLOAT16) value.half = (uint16_t)ONE_OF(0x7E00, 0x7C00, 0xFC00);
        unravel(outline, between(0, (int64_t)count_elements(outline) - 1), index);
        memcpy(x->first + offset_of(x, index), &value, bytes);
    }
    protect(x, PROT_READ);
    return remember(x);
}

array *new_input(const ag_tensor *outline) { return fill(outline, 0); }

array *new_wild_input(const ag_tensor *outline) {
    return fill(outline, chance(0.15) ? between(1, 3) : 0);
}

array *new_output(const ag_tensor *outline) { return remember(place(outline, false)); }

array *new_output_within(const ag_tensor *outline, array *input) {
    array x = {.tensor = *outline};
    int64_t start = draw_strides(&x, false);
    if (x.bytes > input->bytes) return NULL;
    protect(input, PROT_READ | PROT_WRITE);
    x.first = input->first + (chance(0.5) ? 0 : between(0, input->bytes - x.bytes));
    x.tensor.data = x.first + start;
    arrays[array_count] = x;
    return remember(&arrays[array_count++]);
}
