#include "model/reader.h"

#include <string.h>

#include "primitives/shapes.h"

// ---- Numbers and text

ag_status ag_read_unsigned(ag_reader *in, int bytes, uint64_t *value) {
    AG_REQUIRE(in->left >= bytes, "the model's tables are cut short");
    *value = 0;
    for (int i = 0; i < bytes; i++) *value |= (uint64_t)in->next[i] << 8 * i;
    in->next += bytes;
    in->left -= bytes;
    return AG_OK;
}

ag_status ag_read_int32(ag_reader *in, const char *name, int64_t low, int64_t high,
                        int32_t *value) {
    uint64_t bits;
    AG_TRY(ag_read_unsigned(in, 4, &bits));
    *value = (int32_t)(uint32_t)bits;
    return ag_check_range(name, *value, low, high);
}

ag_status ag_read_count(ag_reader *in, int item_bytes, int32_t *count) {
    AG_TRY(ag_read_int32(in, "a count", 0, INT32_MAX, count));
    AG_REQUIRE(*count <= in->left / item_bytes, "the model's tables are cut short");
    return AG_OK;
}

ag_status ag_read_text(ag_reader *in, ag_text *text) {
    int32_t length;
    AG_TRY(ag_read_count(in, 1, &length));
    *text = (ag_text){(const char *)in->next, length};
    in->next += length;
    in->left -= length;
    return AG_OK;
}

static bool is_text(ag_text given, const char *word) {
    return strlen(word) == (size_t)given.length && !memcmp(word, given.start, strlen(word));
}

ag_status ag_read_string(ag_reader *in, const char **string, int64_t *length) {
    ag_text given;
    AG_TRY(ag_read_text(in, &given));
    char *copy;
    AG_TAKE(copy, in->region, (int64_t)given.length + 1);
    *string = memcpy(copy, given.start, (size_t)given.length);
    if (length) *length = given.length;
    return AG_OK;
}

ag_status ag_read_choice(ag_reader *in, const char *name, const char *(*choice)(int64_t),
                         int64_t *index) {
    ag_text given;
    AG_TRY(ag_read_text(in, &given));
    for (*index = 0; choice(*index); ++*index) {
        if (is_text(given, choice(*index))) return AG_OK;
    }
    return ag_fail(AG_INVALID_VALUE, "the %s '%.*s' " AG_NEEDS_LATER, name, given.length,
                   given.start);
}

static const char *type_name(int64_t index) { return ag_type_name((ag_type)index); }

ag_status ag_read_kind(ag_reader *in, ag_view *view) {
    int64_t type;
    int32_t rank;
    AG_TRY(ag_read_choice(in, "type", type_name, &type));
    AG_REQUIRE(type != AG_BFLOAT16, "a tensor of type 'bfloat16' " AG_NEEDS_LATER);
    AG_TRY(ag_read_count(in, 8, &rank));
    AG_TRY(ag_check_rank(rank));
    *view = (ag_view){.type = (ag_type)type, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        uint64_t bits;
        AG_TRY(ag_read_unsigned(in, 8, &bits));
        view->shape[axis] = (int64_t)bits;
    }
    return ag_check_view_size(view);
}

// ---- Attributes

static ag_status read_field_value(ag_reader *in, const ag_field *field, char *member,
                                  int64_t index) {
    uint64_t bits;
    switch (field->kind) {
    case AG_INTEGER:
        AG_TRY(ag_read_unsigned(in, 8, &bits));
        ((int64_t *)member)[index] = (int64_t)bits;
        return ag_check_range(field->name, (int64_t)bits, field->low, field->high);
    case AG_REAL:
        AG_TRY(ag_read_unsigned(in, 4, &bits));
        memcpy((float *)member + index, &(uint32_t){(uint32_t)bits}, sizeof(float));
        return AG_OK;
    case AG_CHOICE:
        return ag_read_choice(in, field->name, field->choice, (int64_t *)member + index);
    }
    AG_UNREACHABLE();
}

static ag_status read_attribute(ag_reader *in, const char *owner, const ag_field *fields,
                                char *attributes) {
    static const char kinds[] = {[AG_INTEGER] = 'i', [AG_REAL] = 'r', [AG_CHOICE] = 'c'};
    ag_text name;
    AG_TRY(ag_read_text(in, &name));
    const ag_field *field = fields;
    while (field && field->name && !is_text(name, field->name)) field++;
    AG_REQUIRE(field && field->name, "the attribute '%.*s' of %s " AG_NEEDS_LATER, name.length,
               name.start, owner);
    uint64_t kind;
    int32_t count;
    AG_TRY(ag_read_unsigned(in, 1, &kind));
    AG_TRY(ag_read_count(in, 4, &count));
    AG_REQUIRE(kind == (uint64_t)kinds[field->kind], "%s has values of the wrong kind",
               field->name);
    char *member = attributes + field->offset;
    if (field->length == AG_ANY_LENGTH) {
        int64_t *values;
        AG_TAKE(values, in->region, count);
        *(ag_list *)member = (ag_list){.count = count, .integers = values};
        member = (char *)values;
    } else {
        AG_REQUIRE(count == field->length, "%s has %d values, but must have %d", field->name,
                   (int)count, field->length);
    }
    for (int64_t i = 0; i < count; i++) AG_TRY(read_field_value(in, field, member, i));
    return AG_OK;
}

static void set_defaults(const ag_field *fields, char *attributes) {
    for (const ag_field *field = fields; field && field->name; field++) {
        for (int i = 0; i < field->length; i++) {
            if (field->kind == AG_REAL) {
                ((float *)(attributes + field->offset))[i] = (float)field->fallback;
            } else {
                ((int64_t *)(attributes + field->offset))[i] = (int64_t)field->fallback;
            }
        }
    }
}

ag_status ag_read_attributes(ag_reader *in, const char *owner, const ag_field *fields, size_t bytes,
                             const void **attributes) {
    char *made;
    AG_TAKE(made, in->region, (int64_t)bytes);
    set_defaults(fields, made);
    int32_t count;
    AG_TRY(ag_read_count(in, 4, &count));
    for (int i = 0; i < count; i++) AG_TRY(read_attribute(in, owner, fields, made));
    *attributes = made;
    return AG_OK;
}
