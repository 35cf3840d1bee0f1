// Workers start on first need, spin briefly after a job, and then sleep. The caller always works
// too, and waits only for workers that joined: one that is asleep or descheduled delays nobody.
#define _GNU_SOURCE
#include "runtime/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#ifdef __APPLE__
#include <mach/mach.h>
#endif

#include "armgemm_testing.h"
#include "runtime/clock.h"
#include "runtime/cores.h"
#include "runtime/error.h"
#include "runtime/float_mode.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "runtime/range_flags.h"
#include "runtime/tuning.h"

enum {
    SPIN_NANOSECONDS = 200000,  // spans the gap between two layers called from Python
#ifdef __OPTIMIZE__
    WORKER_STACK_BYTES = 512 << 10,
#else
    WORKER_STACK_BYTES = 8 << 20,  // in a debug build, inlined kernels share no stack slots
#endif
    OPEN = 1 << 30,
};

// Each thread starts on a range of its own, which keeps neighbouring tiles in one cache. The
// counter is as wide as a pointer, since a wider atomic would need libatomic on ARMv6.
typedef struct task_range {
    _Alignas(AG_CACHE_LINE) atomic_intptr_t next;
    intptr_t end;
} task_range;

typedef struct worker {
    _Alignas(AG_CACHE_LINE) atomic_uint calls;  // counts the jobs it was asked to join
    atomic_bool asleep;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
} worker;

static struct {
    atomic_int taken;   // by the caller whose job this is; only it changes `job` and `started`
    atomic_int joined;  // workers in the job, plus OPEN while more may come
    ag_job job;
    int64_t started;
    atomic_uint range_flags;  // that the workers raised in this job
    task_range ranges[AG_MAX_THREADS];
    worker workers[AG_MAX_THREADS];  // from 1, as thread 0 is the caller
} pool;

static atomic_int thread_limit;

static int threads_from(const char *variable) {
    const char *text = getenv(variable);
    return text ? (int)ag_clamp(strtol(text, NULL, 10), 0, AG_MAX_THREADS) : 0;
}

int64_t ag_get_num_threads(void) {
    if (!thread_limit) {
        int count = threads_from("ARMGEMM_NUM_THREADS");
        int unset = 0;
        if (!count) count = threads_from("OMP_NUM_THREADS");
        if (!count) count = (int)ag_clamp(ag_usable_cores(), 1, AG_MAX_THREADS);
        atomic_compare_exchange_strong(&thread_limit, &unset, count);
    }
    return thread_limit;
}

ag_status ag_set_num_threads(int64_t count) {
    AG_TRY(ag_check_range("the number of threads", count, 1, AG_MAX_THREADS));
    thread_limit = (int)count;
    return AG_OK;
}

// Threads beyond the CPUs would only take turns, and keep each other waiting in mid-task. The
// system is asked again whenever it matters, as an affinity mask may widen.
static int64_t cpus_for(int64_t threads) {
    static atomic_int most_seen = 1;
    int cpus = most_seen;
    if (threads > cpus) most_seen = cpus = (int)ag_max(cpus, ag_allowed_cpus());
    return ag_min(threads, cpus);
}

int64_t ag_threads_for(double cycles) {
    double worth = cycles / ag_tuned->cycles_per_thread;
    if (worth < 2) return 1;
    int64_t threads =
        ag_min(ag_get_num_threads(), worth < AG_MAX_THREADS ? (int64_t)worth : AG_MAX_THREADS);
    // Cutting work for twice the CPUs costs little, and lets a small machine test uneven cuts.
    return ag_min(threads, 2 * cpus_for(ag_ceil_div(threads, 2)));
}

static void yield_core(void) {
#ifdef __APPLE__
    // Here sched_yield also drops the thread to the lowest priority for a time slice.
    thread_switch(MACH_PORT_NULL, SWITCH_OPTION_NONE, 0);
#else
    sched_yield();
#endif
}

// One turn of a spin. It yields now and then, in case the thread it waits for needs this core.
static void relax(unsigned turn) {
#if defined(__aarch64__)
    __asm__ volatile("isb");
#elif defined(__x86_64__)
    __builtin_ia32_pause();
#endif
    if (turn % 64 == 63) yield_core();
}

static void drain(int64_t thread, char *scratch) {
    const ag_job job = pool.job;
    for (int64_t i = 0; i < job.threads; i++) {
        task_range *range = &pool.ranges[(thread + i) % job.threads];
        for (int64_t task; range->next < range->end && (task = range->next++) < range->end;) {
            job.run(job.context, task, scratch);
        }
    }
}

static void await_call(worker *self, unsigned seen) {
    int64_t deadline = ag_nanoseconds() + SPIN_NANOSECONDS;
    for (unsigned turn = 1; self->calls == seen; turn++) {
        if (turn % 64 == 0 && ag_nanoseconds() > deadline) {
            pthread_mutex_lock(&self->mutex);
            self->asleep = true;
            while (self->calls == seen) pthread_cond_wait(&self->wake, &self->mutex);
            self->asleep = false;
            pthread_mutex_unlock(&self->mutex);
        }
        relax(turn);
    }
}

static bool join(void) {
    int joined = pool.joined;
    while (joined & OPEN) {
        if (atomic_compare_exchange_weak(&pool.joined, &joined, joined + 1)) return true;
    }
    return false;
}

static void *work(void *argument) {
    worker *self = argument;
    int64_t thread = self - pool.workers;
    ag_swap_float_mode(AG_IEEE_MODE);
    ag_swap_range_flags(0);
    for (unsigned seen = 0;;) {
        await_call(self, seen);
        seen = self->calls;
        if (!join()) continue;
        void *scratch;
        if (thread < pool.job.threads &&
            ag_scratch(AG_FOR_TASKS, pool.job.scratch_bytes, &scratch) == AG_OK) {
            drain(thread, scratch);
            unsigned flags = ag_swap_range_flags(0);
            if (flags) pool.range_flags |= flags;
        }
        pool.joined--;
    }
    return NULL;
}

// The child of a fork has no workers, and no job, whatever the parent was doing.
static void forget_workers(void) {
    pool.started = 0;
    pool.joined = 0;
    pool.range_flags = 0;
    pool.taken = false;
}

// Tries again after a failure. Threads that race here add the handler twice, which does no harm.
static bool survives_fork(void) {
    static atomic_bool watching;
    if (!watching && pthread_atfork(NULL, NULL, forget_workers) == 0) watching = true;
    return watching;
}

static bool start_worker(worker *fresh) {
    *fresh = (worker){.mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return false;
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    // Signals belong to the application's threads, but a blocked fault would skip its handler.
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, work, fresh) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

static void call(worker *callee) {
    callee->calls++;
    if (!callee->asleep) return;
    pthread_mutex_lock(&callee->mutex);
    pthread_cond_signal(&callee->wake);
    pthread_mutex_unlock(&callee->mutex);
}

// Returns false, having run nothing, if the pool is serving another caller, or if the tasks are too
// many to count in 32 bits on such a system. Each thread may count one past the end of a range.
static bool share(const ag_job *job, int64_t threads, char *scratch) {
    if (job->tasks > INTPTR_MAX - AG_MAX_THREADS) return false;
    if (!survives_fork() || atomic_exchange(&pool.taken, true)) return false;
    while (pool.started + 1 < threads && start_worker(&pool.workers[pool.started + 1])) {
        pool.started++;
    }
    pool.job = *job;
    pool.job.threads = threads = ag_min(threads, pool.started + 1);
    for (int64_t i = 0; i < threads; i++) {
        pool.ranges[i].next = (intptr_t)(job->tasks * i / threads);
        pool.ranges[i].end = (intptr_t)(job->tasks * (i + 1) / threads);
    }
    pool.joined = OPEN;
    for (int64_t i = 1; i < threads; i++) call(&pool.workers[i]);
    drain(0, scratch);
    pool.joined -= OPEN;
    for (unsigned turn = 0; pool.joined; turn++) relax(turn);
    if (pool.range_flags) ag_raise_range_flags(atomic_exchange(&pool.range_flags, 0));
    pool.taken = false;
    return true;
}

static _Thread_local ag_job_watcher watcher;

void ag_watch_jobs(ag_job_watcher watching) { watcher = watching; }

ag_status ag_run(const ag_job *job) {
    if (watcher.take) watcher.take(watcher.context, job->cycles, job->threads, job->tasks);
    void *scratch;
    AG_TRY(ag_scratch(AG_FOR_TASKS, job->scratch_bytes, &scratch));
    uint64_t callers_mode = ag_swap_float_mode(AG_IEEE_MODE);
    int64_t threads = cpus_for(ag_min(job->threads, job->tasks));
    // Each worker would take as much scratch again, and has no allowance of its own.
    const double more_bytes = (double)(threads - 1) * (double)job->scratch_bytes;
    if (job->scratch_bytes > AG_MAX_SCRATCH && more_bytes > ag_get_allowance()) threads = 1;
    if (threads < 2 || !share(job, threads, scratch)) {
        for (int64_t task = 0; task < job->tasks; task++) job->run(job->context, task, scratch);
    }
    ag_swap_float_mode(callers_mode);
    return AG_OK;
}
