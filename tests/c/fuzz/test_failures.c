// Fails each request for memory or a thread in turn, in random calls of every operator. The call
// must be right or report it, leak nothing, and be right when it is made again.
#define _GNU_SOURCE
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "resources.h"
#include "trial.h"

enum { CASES_OF_EACH = 12, NOTHING_FAILED = 77 };

int __real_pthread_create(pthread_t *id, const pthread_attr_t *how, void *(*run)(void *), void *on);

typedef struct attempt {
    const family *kind;
    uint64_t seed;
    long granted;
    bool failed;
} attempt;

// The destructors of a thread's storage run in rounds. This one waits a round for the library's.
static pthread_key_t at_exit;
int __real_pthread_key_create(pthread_key_t *key, void (*release)(void *));
int __real_pthread_setspecific(pthread_key_t key, const void *value);

static void check_leaks(void *round) {
    if (round != &at_exit) {
        __real_pthread_setspecific(at_exit, &at_exit);
    } else if (blocks_held) {
        fail("memory leaked");
    }
}

static void *fail_then_retry(void *argument) {
    attempt *how = argument;
    __real_pthread_setspecific(at_exit, how);
    requests_to_grant = how->granted;
    try_case(how->kind, how->seed);
    how->failed = atomic_exchange(&requests_to_grant, LONG_MAX) < 0;
    if (try_case(how->kind, how->seed) == NO_MEMORY) fail("the library did not recover");
    return NULL;
}

// A new process has no workers and no scratch yet, and a thread that ends must free its own.
static int exit_code_of(attempt how) {
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        alarm(60);
        if (__real_pthread_key_create(&at_exit, check_leaks) ||
            __real_pthread_create(&thread, NULL, fail_then_retry, &how)) {
            fail("cannot start a thread");
        }
        pthread_join(thread, NULL);
        _exit(how.failed ? 0 : NOTHING_FAILED);
    }
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int main(int count, char **arguments) {
    notes = mmap(NULL, NOTES_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int64_t cases = count > 1 ? atoi(arguments[1]) : CASES_OF_EACH, requests = 0, faults = 0;
    FOR(i, family_count) FOR(seed, i ? cases : 4 * cases) {
        attempt how = {&families[i], .seed = (uint64_t)seed};
        int code;
        while ((code = exit_code_of(how)) == 0) how.granted++, requests++;
        if (code == NOTHING_FAILED) continue;
        printf("FAULT when request %ld fails, in %s\n", how.granted, notes);
        fflush(stdout);
        faults++;
    }
    printf("%d requests failed in turn, %d faults\n", (int)requests, (int)faults);
    return faults || !requests;
}
