/* /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo says
 * where a hierarchy is mounted, and from which of its groups down. See cgroups(7) and proc(5). */
#include "runtime/parallel/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum version { V1, V2 } version;

typedef struct search {
    const char *root;
    char *groups[2]; /* by version; for V1, the cpu controller's */
    long least;
} search;

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%s/%s", folder, name);
    return size < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The file's first two numbers. One that is missing, as after "max", is 0. */
static void read_numbers(const char *folder, const char *name, long numbers[2]) {
    char text[64] = "", *rest;
    FILE *file = open_in(folder, name);
    if (file && !fgets(text, sizeof text, file))
        text[0] = '\0';
    if (file)
        fclose(file);
    numbers[0] = strtol(text, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

static void visit_group(search *state, version kind, const char *folder) {
    long numbers[3];
    read_numbers(folder, kind == V2 ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    if (kind == V1 && numbers[0] > 0)
        read_numbers(folder, "cpu.cfs_period_us", numbers + 1);
    long quota = numbers[0], period = numbers[1];
    long processors = quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
    if (processors && (!state->least || processors < state->least))
        state->least = processors;
}

/* Visits the process's group and each above it, in a mount that shows the groups from `top` down.
 */
static void visit_mount(search *state, version kind, const char *mount, const char *top) {
    const char *group = state->groups[kind] ? state->groups[kind] : top;
    size_t shared = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, shared) != 0 || (group[shared] && group[shared] != '/') ||
        strncmp(group + shared, "/../", 4) == 0)
        return;
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s/", state->root, mount, group + shared) >= PATH_MAX)
        return;
    char *below = folder + strlen(state->root) + strlen(mount);
    for (char *slash; (slash = strrchr(below, '/'));) {
        *slash = '\0';
        visit_group(state, kind, folder);
    }
}

static bool lists_cpu(char *names) {
    for (const char *name; (name = strsep(&names, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* "4:cpu,cpuacct:/docker/12ab", or for V2 "0::/user.slice" */
static void read_membership(search *state, char *line) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return;
    version kind = *controllers ? V1 : V2;
    if (!state->groups[kind] && (kind == V2 || lists_cpu(controllers)))
        state->groups[kind] = strdup(line);
}

/* A space in a path is written \040. */
static char *unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = escaped ? (char)strtol((char[]){from[1], from[2], from[3], '\0'}, NULL, 8) : *from;
        from += escaped ? 4 : 1;
    }
    *to = '\0';
    return path;
}

/* "35 26 0:30 /docker/12ab /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct" */
static void read_mount(search *state, char *line) {
    enum { TOP = 3, MOUNT, FIELDS };
    char *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        fields[i] = strsep(&line, " ");
    if (!line || !(line = strstr(line, " - ")))
        return;
    line += strlen(" - ");
    const char *type = strsep(&line, " ");
    strsep(&line, " ");
    version kind = strcmp(type, "cgroup2") == 0 ? V2 : V1;
    if (kind == V2 || (strcmp(type, "cgroup") == 0 && lists_cpu(line)))
        visit_mount(state, kind, unescape(fields[MOUNT]), unescape(fields[TOP]));
}

static void read_lines(search *state, const char *name, void (*read)(search *, char *line)) {
    FILE *file = open_in(state->root, name);
    if (!file)
        return;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0; read(state, line))
        line[strcspn(line, "\n")] = '\0';
    free(line);
    fclose(file);
}

long kw_rt_cgroup_quota(const char *root) {
    search state = {root};
    read_lines(&state, "proc/self/cgroup", read_membership);
    read_lines(&state, "proc/self/mountinfo", read_mount);
    /* A sandbox may show the usual folders without listing them as mounts. */
    visit_mount(&state, V2, "/sys/fs/cgroup", "/");
    visit_mount(&state, V1, "/sys/fs/cgroup/cpu", "/");
    free(state.groups[V1]);
    free(state.groups[V2]);
    return state.least;
}
