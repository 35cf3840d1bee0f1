// Starts a job of 2^34 tasks on two threads, and prints the first task that the worker takes. That
// is the start of the second half, if the pool counts in 64 bits.
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/cores.h"
#include "runtime/pool.h"

// In place of runtime/cores.c, so that a worker starts on any machine.
int ag_usable_cores(void) { return 2; }
int ag_allowed_cpus(void) { return 2; }

static void report(const void *caller, int64_t task, char *scratch) {
    (void)scratch;
    if (pthread_equal(pthread_self(), *(const pthread_t *)caller)) {
        sleep(60);  // the worker ends the process long before this does
        exit(1);
    }
    printf("%" PRId64 "\n", task);
    exit(0);
}

int main(void) {
    pthread_t caller = pthread_self();
    ag_run(&(ag_job){.run = report, .context = &caller, .tasks = INT64_C(1) << 34, .threads = 2});
    return 1;
}
