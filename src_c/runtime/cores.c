#define _GNU_SOURCE  // sched_getaffinity

#include "runtime/cores.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#if defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sched.h>
#endif

// Small enough for the stack of any thread. A longer path is treated as a missing file.
enum { PATH_BYTES = 1024, UNLIMITED = INT_MAX };

static int fewer(int a, int b) { return a < b ? a : b; }

static FILE *open_under(const char *folder, const char *name) {
    char path[PATH_BYTES];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < PATH_BYTES ? fopen(path, "re") : NULL;
}

// Says whether the file exists and starts with a number that fits `format`.
__attribute__((format(scanf, 3, 4))) static bool scan_file(const char *folder, const char *name,
                                                           const char *format, ...) {
    FILE *file = open_under(folder, name);
    if (!file) return false;
    va_list values;
    va_start(values, format);
    bool found = vfscanf(file, format, values) > 0;
    va_end(values);
    fclose(file);
    return found;
}

// ---- big.LITTLE

// The scheduler's measure of a CPU's speed, 1024 for the fastest; 0 if it is not known.
static int capacity(const char *root, int cpu) {
    char name[64];
    snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%d/cpu_capacity", cpu);
    int value;
    return scan_file(root, name, "%9d", &value) && value > 0 ? value : 0;
}

// In-order cores have under half the capacity of the fastest, and would hold up the last tile of
// every job. The middle cluster of three has more, and counts as big.
static int big_cores(const char *root, const bool *allowed, int cpus) {
    int fastest = 0, count = 0;
    for (int cpu = 0; cpu < cpus; cpu++) {
        int value = allowed[cpu] ? capacity(root, cpu) : 0;
        if (value > fastest) fastest = value;
    }
    for (int cpu = 0; cpu < cpus; cpu++) {
        count += allowed[cpu] && (!fastest || capacity(root, cpu) >= 0.6 * fastest);
    }
    return count;
}

// ---- cgroups

// One group's own quota in cores, rounded down so that no thread is throttled in mid-job.
static int group_quota(const char *group) {
    // Without a quota, version 2 reads "max" and version 1 reads -1.
    long long quota = 0, period = 0;
    if (!scan_file(group, "cpu.max", "%18lld %18lld", &quota, &period)) {
        scan_file(group, "cpu.cfs_quota_us", "%18lld", &quota);
        scan_file(group, "cpu.cfs_period_us", "%18lld", &period);
    }
    bool limited = quota > 0 && period > 0 && quota / period < UNLIMITED;
    return limited ? (int)(quota / period) : UNLIMITED;
}

// The least quota of a group and its ancestors. A container may have its own group mounted as the
// top of the hierarchy, where the walk ends in any case.
static int inherited_quota(const char *root, const char *mount, const char *group) {
    char folder[PATH_BYTES];
    int length = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, mount, group);
    if (length >= PATH_BYTES) return UNLIMITED;
    char *below_top = folder + length - strlen(group);
    int cores = group_quota(folder);
    for (char *slash; (slash = strrchr(below_top, '/'));) {
        *slash = '\0';
        cores = fewer(cores, group_quota(folder));
    }
    return cores;
}

static bool lists_cpu(const char *controllers) {
    for (const char *at = controllers; (at = strstr(at, "cpu")); at++) {
        if ((at == controllers || at[-1] == ',') && (at[3] == ',' || !at[3])) return true;
    }
    return false;
}

// Each line of /proc/self/cgroup is "id:controllers:group". Version 2 lists no controllers, and
// version 1 mounts a hierarchy under the name of its list.
static int cgroup_quota(const char *root) {
    FILE *file = open_under(root, "proc/self/cgroup");
    if (!file) return UNLIMITED;
    int cores = UNLIMITED;
    for (char line[PATH_BYTES]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = '\0';
        if (!*controllers) cores = fewer(cores, inherited_quota(root, "", group));
        if (!lists_cpu(controllers)) continue;
        cores = fewer(cores, inherited_quota(root, controllers, group));
        cores = fewer(cores, inherited_quota(root, "cpu", group));  // the list's order may differ
    }
    fclose(file);
    return cores;
}

// ---- The answer

int ag_usable_cores_under(const char *root, const bool *allowed, int cpus) {
    int cores = fewer(big_cores(root, allowed, cpus), cgroup_quota(root));
    return cores > 1 ? cores : 1;
}

int ag_usable_cores(void) {
#if defined(__APPLE__)
    int cores = 0;
    size_t bytes = sizeof cores;
    if (!sysctlbyname("hw.perflevel0.physicalcpu", &cores, &bytes, NULL, 0) && cores > 0) {
        return cores;
    }
#elif defined(__linux__)
    cpu_set_t mask;
    if (!sched_getaffinity(0, sizeof mask, &mask)) {
        bool allowed[CPU_SETSIZE];
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) allowed[cpu] = CPU_ISSET(cpu, &mask);
        return ag_usable_cores_under("", allowed, CPU_SETSIZE);
    }
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 1 ? (int)online : 1;
}
