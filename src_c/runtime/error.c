#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[AG_MESSAGE_BYTES];

const char *ag_error_message(void) { return message; }

void ag_set_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

ag_status ag_check_range(const char *name, int64_t value, int64_t low, int64_t high) {
    AG_REQUIRE(low <= value && value <= high,
               "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, name, low, high, value);
    return AG_OK;
}
