// Calls the C API with random arguments, and checks each answer. See docs/limits.md.
#define _GNU_SOURCE
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "trial.h"

static const char usage[] =
    "usage: fuzz [-s FIRST_CASE] [-n CASES] [-t SECONDS] [-o OPERATOR] [-d TYPE]\n"
    "Runs cases until either limit is reached; with neither, it runs 1000.\n"
    "OPERATOR is a name from the report, and TYPE is float32, float16, int8 or uint8.\n";

enum { CPU_SECONDS_A_CASE = 30, MOST_FAULTS = 10 };

typedef struct campaign {
    uint64_t next, end;
    time_t deadline;  // or 0
    const family *only;
    int64_t counts[16][OUTCOMES];
    uint64_t digest;
    char notes[NOTES_BYTES];
} campaign;

static bool goes_on(const campaign *run) {
    return run->next < run->end && (!run->deadline || time(NULL) < run->deadline);
}

static void run_cases(campaign *run) {
    for (; goes_on(run); run->next++) {
        // Every other case is a convolution, which has the most code.
        uint64_t turn = run->next % 2 ? 0 : run->next / 2 % (uint64_t)family_count;
        const family *kind = run->only ? run->only : &families[turn];
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = CPU_SECONDS_A_CASE}, NULL);
        outcome result = try_case(kind, run->next);
        if (result == NO_MEMORY) fail("it asked for far more memory than its arrays take");
        run->counts[kind - families][result]++;
    }
}

// Cases run in a child, so that one that crashes or hangs is reported like one that is wrong.
static int count_faults(campaign *run) {
    int faults = 0;
    for (; faults < MOST_FAULTS && goes_on(run); run->next++, faults++) {
        fflush(stdout);
        int status = -1;
        pid_t child = fork();
        if (child == 0) run_cases(run), exit(0);
        if (waitpid(child, &status, 0) == child && status == 0) break;
        printf("FAULT in %s%s\n", notes, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    }
    return faults;
}

static bool read_option(campaign *run, int letter, const char *text, uint64_t *cases) {
    static const char *const types[] = {"float32", "float16", "int8", "uint8"};
    char *end = NULL;
    if (letter == 's') run->next = strtoull(text, &end, 10);
    if (letter == 'n') *cases = strtoull(text, &end, 10);
    if (letter == 't') run->deadline = time(NULL) + strtol(text, &end, 10);
    FOR(i, letter == 'o' ? family_count : 0) {
        if (!strcmp(text, families[i].name)) return run->only = &families[i], true;
    }
    FOR(i, letter == 'd' ? COUNT(types) : 0) {
        if (!strcmp(text, types[i])) return preferred_type = (int)i, true;
    }
    return end && end != text && !*end;
}

int main(int count, char **arguments) {
    campaign *run =
        mmap(NULL, sizeof *run, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ag_cpu_info cpu;
    if (run == MAP_FAILED || ag_get_cpu_info(&cpu)) return puts(ag_error_message()), 2;
    uint64_t cases = 0;
    for (int letter; (letter = getopt(count, arguments, "s:n:t:o:d:")) != -1;) {
        if (!read_option(run, letter, optarg, &cases)) return fputs(usage, stderr), 2;
    }
    uint64_t first = run->next;
    run->end = cases ? first + cases : run->deadline ? UINT64_MAX : first + 1000;
    notes = run->notes;
    digest = &run->digest;
    int faults = count_faults(run);
    printf("%-16s %9s %9s %11s\n", "", "right", "refused", "shape only");
    FOR(i, family_count) {
        const int64_t *counts = run->counts[i];
        printf("%-16s %9" PRId64 " %9" PRId64 " %11" PRId64 "\n", families[i].name, counts[RIGHT],
               counts[REFUSED], counts[RIGHT_SHAPE]);
    }
    printf("digest of the results: %016" PRIx64 "\n", run->digest);
    printf("%s %s: %" PRIu64 " cases, %d faults\n", cpu.architecture, cpu.isa, run->next - first,
           faults);
    return faults != 0;
}
