// The attributes of a primitive: a struct of its own, and a list of fields that describes it.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum ag_field_kind {
    AG_INTEGER,  // int64_t, which also serves for flags
    AG_REAL,     // float
    AG_CHOICE,   // a name in the tables, and its index as an int64_t here
} ag_field_kind;

// The member for a field of any length.
typedef struct ag_list {
    int64_t count;
    union {
        const int64_t *integers;
        const float *reals;
    };
} ag_list;

enum { AG_ANY_LENGTH = -1 };

// A list of fields ends with one whose name is NULL.
typedef struct ag_field {
    const char *name;  // as in the tables; its meaning never changes
    size_t offset;     // of its member
    ag_field_kind kind;
    int length;   // the values in its member, or AG_ANY_LENGTH
    int64_t low;  // the range of integers
    int64_t high;
    const char *(*choice)(int64_t index);  // NULL past the last
    double fallback;                       // for each value, if the tables have none
} ag_field;

// `member` may be nested, or a struct of several int64_t such as ag_size2d.
#define AG_INTEGER_FIELD(name, type, member, low_, high_, fallback_) \
    {name,                                                           \
     offsetof(type, member),                                         \
     AG_INTEGER,                                                     \
     sizeof((type *)0)->member / sizeof(int64_t),                    \
     .low = low_,                                                    \
     .high = high_,                                                  \
     .fallback = fallback_}
#define AG_FLAG_FIELD(name, type, member) AG_INTEGER_FIELD(name, type, member, 0, 1, 0)
#define AG_REAL_FIELD(name, type, member, fallback_) \
    {name, offsetof(type, member), AG_REAL, 1, .fallback = fallback_}
// Its default is the first choice.
#define AG_CHOICE_FIELD(name, type, member, choice_) \
    {name, offsetof(type, member), AG_CHOICE, 1, .choice = choice_}

// These three are empty by default.
#define AG_INTEGERS_FIELD(name, type, member, low_, high_) \
    {name, offsetof(type, member), AG_INTEGER, AG_ANY_LENGTH, .low = low_, .high = high_}
#define AG_REALS_FIELD(name, type, member) \
    {name, offsetof(type, member), AG_REAL, AG_ANY_LENGTH, .fallback = 0}
#define AG_CHOICES_FIELD(name, type, member, choice_) \
    {name, offsetof(type, member), AG_CHOICE, AG_ANY_LENGTH, .choice = choice_}

// Defines the `choice` of a field, from names that are indexed by the members of an enum.
#define AG_DEFINE_CHOICES(function, ...)                                              \
    static const char *function(int64_t index) {                                      \
        static const char *const names[] = {__VA_ARGS__};                             \
        return index < (int64_t)(sizeof names / sizeof *names) ? names[index] : NULL; \
    }
