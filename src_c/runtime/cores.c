#define _GNU_SOURCE  // sched_getaffinity

#include "runtime/cores.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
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

// Whether the CPU's ID register names an in-order core. Only 64-bit Arm kernels show it.
static bool is_in_order(const char *root, int cpu) {
    // The implementer and the part number, from Linux's arch/arm64/include/asm/cputype.h.
    static const unsigned in_order[][2] = {
        {0x41, 0xD03},  // Cortex-A53
        {0x41, 0xD04},  // Cortex-A35
        {0x41, 0xD05},  // Cortex-A55
        {0x41, 0xD46},  // Cortex-A510
        {0x41, 0xD80},  // Cortex-A520
        {0x41, 0xD88},  // Cortex-A520AE
        {0x51, 0x801},  // Kryo 2xx Silver
        {0x51, 0x803},  // Kryo 3xx Silver
        {0x51, 0x805},  // Kryo 4xx Silver
    };
    char name[80];
    snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", cpu);
    unsigned long long midr;
    if (!scan_file(root, name, "%18llx", &midr)) return false;
    unsigned implementer = midr >> 24 & 0xFF;
    unsigned part = midr >> 4 & 0xFFF;
    for (size_t i = 0; i < sizeof in_order / sizeof *in_order; i++) {
        if (implementer == in_order[i][0] && part == in_order[i][1]) return true;
    }
    return false;
}

// Counts the allowed CPUs of one kind that have at least 60% of the capacity of its fastest. The
// middle cluster of three passes that test.
static int fast_cores(const char *root, const bool *allowed, int cpus, bool in_order) {
    int fastest = 0;
    for (int cpu = 0; cpu < cpus; cpu++) {
        if (!allowed[cpu] || is_in_order(root, cpu) != in_order) continue;
        int value = capacity(root, cpu);
        if (value > fastest) fastest = value;
    }
    int count = 0;
    for (int cpu = 0; cpu < cpus; cpu++) {
        if (!allowed[cpu] || is_in_order(root, cpu) != in_order) continue;
        count += capacity(root, cpu) >= 0.6 * fastest;
    }
    return count;
}

// A little core would hold up the last tile of every job. Capacity alone does not tell them apart:
// it measures integer code, at which an MT8183's Cortex-A53 has over 60% of its Cortex-A73's speed.
// So in-order cores count only if there are no others.
static int big_cores(const char *root, const bool *allowed, int cpus) {
    int out_of_order = fast_cores(root, allowed, cpus, false);
    return out_of_order ? out_of_order : fast_cores(root, allowed, cpus, true);
}

#if defined(__APPLE__)
// Reads hw.perflevelN.`field`, and says whether it exists.
static bool read_level(int level, const char *field, void *value, size_t bytes) {
    char name[64];
    snprintf(name, sizeof name, "hw.perflevel%d.%s", level, field);
    return sysctlbyname(name, value, &bytes, NULL, 0) == 0;
}

// macOS lists the kinds of core as levels, fastest first. An M1 has "Performance" and "Efficiency",
// but an M5 Pro has "Super" and "Performance". Returns 0 if there are no levels.
static int apple_big_cores(void) {
    int total = 0;
    int cores;
    for (int level = 0; read_level(level, "physicalcpu", &cores, sizeof cores); level++) {
        char kind[64] = "";
        // A system too old to name its levels has only efficiency cores after the first.
        bool named = read_level(level, "name", kind, sizeof kind - 1);
        if (level == 0 || (named && strcmp(kind, "Efficiency") != 0)) total += cores;
    }
    return total;
}
#endif

// ---- cgroups

// One group's own quota in cores, rounded down so that no thread is throttled in mid-job.
static int group_quota(const char *group) {
    // Without a quota, version 2 reads "max" and version 1 reads -1.
    long long quota = 0;
    long long period = 0;
    if (!scan_file(group, "cpu.max", "%18lld %18lld", &quota, &period)) {
        scan_file(group, "cpu.cfs_quota_us", "%18lld", &quota);
        scan_file(group, "cpu.cfs_period_us", "%18lld", &period);
    }
    bool limited = quota > 0 && period > 0 && quota / period < UNLIMITED;
    return limited ? (int)(quota / period) : UNLIMITED;
}

// The least quota of the group at `path` under a mount point, and of its ancestors there.
static int inherited_quota(const char *root, const char *mount_point, const char *path) {
    char folder[PATH_BYTES];
    int length = snprintf(folder, sizeof folder, "%s%s%s", root, mount_point, path);
    if (length >= PATH_BYTES) return UNLIMITED;
    char *below_top = folder + length - strlen(path);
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

// Cuts `skipped` fields off a line of mountinfo, and then the one it returns. "\040" is a space.
static const char *field_after(int skipped, char **line) {
    char *field = *line;
    char *to = field;
    char *from = field;
    while (*from && *from != ' ' && *from != '\n') {
        bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ = escaped ? (char)((from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7)) : *from;
        from += escaped ? 4 : 1;
    }
    *line = from + (*from != '\0');
    *to = '\0';
    return skipped ? field_after(skipped - 1, line) : field;
}

// What is left of `group` below `top`, or NULL if it is not there. A group outside this process's
// cgroup namespace starts with "/..".
static const char *path_below(const char *top, const char *group) {
    size_t length = strcmp(top, "/") ? strlen(top) : 0;
    if (strncmp(group, top, length) || (group[length] && group[length] != '/')) return NULL;
    return strncmp(group + length, "/..", 3) ? group + length : NULL;
}

// A hierarchy may be mounted anywhere, and in a container only from its own group down. A line of
// mountinfo is "id parent device top mount-point options... - type source options".
static int mounted_quota(const char *root, const char *group, bool version_2) {
    FILE *file = open_under(root, "proc/self/mountinfo");
    if (!file) return UNLIMITED;
    int cores = UNLIMITED;
    char *line = NULL;
    for (size_t bytes = 0; getline(&line, &bytes, file) > 0;) {
        char *rest = line;
        char *tail = strstr(line, " - ");
        if (!tail) continue;
        const char *type = field_after(2, &tail);
        const char *options = field_after(1, &tail);
        const char *top = field_after(3, &rest);
        const char *mount_point = field_after(0, &rest);
        bool holds_cpu =
            version_2 ? !strcmp(type, "cgroup2") : !strcmp(type, "cgroup") && lists_cpu(options);
        const char *path = holds_cpu ? path_below(top, group) : NULL;
        if (path) cores = fewer(cores, inherited_quota(root, mount_point, path));
    }
    free(line);
    fclose(file);
    return cores;
}

// Each line of /proc/self/cgroup is "id:controllers:group". Version 2 lists no controllers.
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
        if (*controllers && !lists_cpu(controllers)) continue;
        cores = fewer(cores, mounted_quota(root, group, !*controllers));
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
    int cores = apple_big_cores();
    if (cores > 0) return cores;
#elif defined(__linux__)
    cpu_set_t mask;
    if (!sched_getaffinity(0, sizeof mask, &mask)) {
        bool allowed[CPU_SETSIZE];
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) allowed[cpu] = CPU_ISSET(cpu, &mask);
        return ag_usable_cores_under("", allowed, CPU_SETSIZE);
    }
#endif
    return ag_allowed_cpus();
}

int ag_allowed_cpus(void) {
#if defined(__linux__)
    cpu_set_t mask;
    if (!sched_getaffinity(0, sizeof mask, &mask)) return CPU_COUNT(&mask);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 1 ? (int)online : 1;
}
