#define _GNU_SOURCE
#include "steps/limits.h"

#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

#include "runtime/error.h"

// They are floats because wider atomics would need libatomic on ARMv6.
static _Atomic float max_bytes;  // 0 until it is first needed
static _Atomic float max_operations = 0x1p44f;
static _Atomic float max_trips = 0x1p22f;

static float byte_limit(void) {
    if (max_bytes == 0) {
        const double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
        float unset = 0;
        atomic_compare_exchange_strong(&max_bytes, &unset,
                                       memory > 0 ? (float)(0.75 * memory) : INFINITY);
    }
    return max_bytes;
}

ag_model_limits ag_get_model_limits(void) {
    return (ag_model_limits){byte_limit(), max_operations, max_trips};
}

ag_status ag_set_model_limits(const ag_model_limits *limits) {
    AG_REQUIRE_GIVEN(limits);
    AG_REQUIRE(limits->max_bytes >= 1 && limits->max_operations >= 1 && limits->max_trips >= 1,
               "max_bytes, max_operations and max_trips must each be at least 1");
    max_bytes = (float)limits->max_bytes;
    max_operations = (float)limits->max_operations;
    max_trips = (float)limits->max_trips;
    return AG_OK;
}

ag_status ag_check_bytes(const char *what, double bytes) {
    const double limit = byte_limit();
    if (bytes <= limit) return AG_OK;
    return ag_fail(AG_OUT_OF_MEMORY, "%s would take %.3g bytes, but max_bytes is %.3g", what, bytes,
                   limit);
}

ag_status ag_check_operations(double operations) {
    const double limit = max_operations;
    AG_REQUIRE(operations <= limit,
               "the run would take over %.3g operations, which is max_operations", limit);
    return AG_OK;
}

ag_status ag_check_trips(double trips) {
    const double limit = max_trips;
    AG_REQUIRE(trips <= limit, "the run would take over %.0f trips, which is max_trips", limit);
    return AG_OK;
}
