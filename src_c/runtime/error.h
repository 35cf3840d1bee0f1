#pragma once

#include <inttypes.h>
#include <stddef.h>

#include "armgemm.h"
#include "simd/compiler.h"

enum { AG_MESSAGE_BYTES = 768 };

// Keeps the message for ag_error_message.
__attribute__((format(printf, 1, 2), cold)) void ag_set_error(const char *format, ...);

#define ag_fail(status, ...) (ag_set_error(__VA_ARGS__), status)

#define AG_TRY(call)                          \
    do {                                      \
        ag_status status_ = (call);           \
        if (status_ != AG_OK) return status_; \
    } while (0)

#define AG_REQUIRE(condition, ...)                                       \
    do {                                                                 \
        if (!(condition)) return ag_fail(AG_INVALID_VALUE, __VA_ARGS__); \
    } while (0)

#define AG_REQUIRE_GIVEN(pointer) AG_REQUIRE(pointer, #pointer " must not be NULL")

ag_status ag_check_range(const char *name, int64_t value, int64_t low, int64_t high);
