// Reads the numbers, lists and text that a model's file is made of. None of it is trusted.
#pragma once

#include "primitives/attributes.h"
#include "runtime/region.h"
#include "steps/view.h"

#define AG_NEEDS_LATER "needs a later armgemm"

typedef struct ag_reader {
    const unsigned char *next;
    int64_t left;
    ag_region *region;  // for what is kept
} ag_reader;

// Bytes that lie in what is being read.
typedef struct ag_text {
    const char *start;
    int length;
} ag_text;

ag_status ag_read_unsigned(ag_reader *in, int bytes, uint64_t *value);
ag_status ag_read_int32(ag_reader *in, const char *name, int64_t low, int64_t high, int32_t *value);
// The count of a list whose items take at least `item_bytes` each. So it cannot ask for memory out
// of proportion to the file.
ag_status ag_read_count(ag_reader *in, int item_bytes, int32_t *count);
ag_status ag_read_text(ag_reader *in, ag_text *text);
// A copy of some text, with a NUL after it. `length` may be NULL.
ag_status ag_read_string(ag_reader *in, const char **string, int64_t *length);
// One of the names that `choice` gives.
ag_status ag_read_choice(ag_reader *in, const char *name, const char *(*choice)(int64_t),
                         int64_t *index);
// A type, and a shape that a tensor can have.
ag_status ag_read_kind(ag_reader *in, ag_view *view);
// A list of the attributes of `owner`, into a new struct of `bytes` that `fields` describes.
ag_status ag_read_attributes(ag_reader *in, const char *owner, const ag_field *fields, size_t bytes,
                             const void **attributes);
