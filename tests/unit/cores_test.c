/* The pool's affinity, and the quotas of control groups, in folders that stand in for the system's.
 */
#include "unit.h"

#include "runtime/parallel/cgroup.h"
#include "runtime/parallel/cores.h"
#include "runtime/parallel/threads.h"

#include <ftw.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void put_file(const char *root, const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    if (!file)
        fail_with(path, __FILE__, __LINE__);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* `files` has a name and a text for each. */
static long quota_with(const char *const *files) {
    char root[] = "cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (; *files; files += 2)
        put_file(root, files[0], files[1]);
    long quota = kw_rt_cgroup_quota(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return quota;
}

#define QUOTA(...) quota_with((const char *const[]){__VA_ARGS__, NULL})
#define GROUPS "proc/self/cgroup"
#define MOUNTS "proc/self/mountinfo"

/* clang-format off */
TEST(the_least_quota_above_a_nested_group_holds) {
    assert_int_equal(3, QUOTA(GROUPS, "0::/a/b/c\n",
                              MOUNTS, "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 none rw\n",
                              "sys/fs/cgroup/a/cpu.max", "800000 100000\n",
                              "sys/fs/cgroup/a/b/cpu.max", "250000 100000\n",
                              "sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n",
                              "sys/fs/cgroup/a/other/cpu.max", "100000 100000\n"));
}

TEST(version_1_is_read_where_it_is_mounted) {
    static const char mounts[] = "31 1 0:27 / /set rw - cgroup none rw,cpuset\n"
                                 "32 1 0:28 /docker/1 /near rw - cgroup none rw,cpu\n"
                                 "33 1 0:28 /docker/12 /my\\040cpu rw - cgroup none rw,cpu\n";
    assert_int_equal(2, QUOTA(GROUPS, "5:cpuset:/x\n4:cpuacct,cpu:/docker/12/job:1\n0::/\n",
                              MOUNTS, mounts,
                              "set/cpu.cfs_quota_us", "1\n", "set/cpu.cfs_period_us", "1\n",
                              "near/cpu.cfs_quota_us", "1\n", "near/cpu.cfs_period_us", "1\n",
                              "my cpu/cpu.cfs_quota_us", "-1\n",
                              "my cpu/cpu.cfs_period_us", "100000\n",
                              "my cpu/job:1/cpu.cfs_quota_us", "100000\n",
                              "my cpu/job:1/cpu.cfs_period_us", "50000\n"));
}

TEST(the_usual_folders_count_with_no_proc) {
    assert_int_equal(1, QUOTA("sys/fs/cgroup/cpu.max", "5000 100000\n"));
    assert_int_equal(4, QUOTA("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n",
                              "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"));
}

TEST(what_makes_no_sense_is_no_limit) {
    assert_int_equal(0, QUOTA(GROUPS, "\n:\n0::\n", MOUNTS, "\n1 2 3\n1 2 3 / / rw - \n",
                              "sys/fs/cgroup/cpu.max", "100 0\n"));
}
/* clang-format on */

typedef struct meeting {
    atomic_int arrived;
    cpu_set_t cores; /* of the pool's thread */
} meeting;

/* Neither of two tiles ends until both have begun, so the pool's thread must come. */
static void meet(void *arguments, int64_t begin, int64_t end, int64_t worker) {
    meeting *place = arguments;
    if (worker)
        sched_getaffinity(0, sizeof place->cores, &place->cores);
    for (place->arrived += (int)(end - begin); place->arrived < 2;)
        sched_yield();
}

/* Replaces the cores with those that the pool has for a caller that is pinned to them. */
static void *ask_pool(void *cores) {
    meeting place = {0};
    sched_setaffinity(0, sizeof(cpu_set_t), cores);
    usleep(1000); /* an affinity that was read is trusted for less than this */
    kw_rt_parallel(meet, &place, 2, 2);
    *(cpu_set_t *)cores = place.cores;
    return NULL;
}

TEST(the_pool_follows_the_process_and_not_its_first_caller) {
    cpu_set_t all, one = {0};
    sched_getaffinity(0, sizeof all, &all);
    CPU_SET(sched_getcpu(), &one);

    cpu_set_t seen = one;
    pthread_t pinned;
    assert_int_equal(pthread_create(&pinned, NULL, ask_pool, &seen), 0);
    pthread_join(pinned, NULL);
    assert_true(CPU_EQUAL(&seen, &all));

    unsetenv("KERNWRIGHT_THREADS");
    seen = one;
    ask_pool(&seen);
    assert_true(CPU_EQUAL(&seen, &one));
    assert_int_equal(kw_rt_default_threads(), 1);

    seen = all;
    ask_pool(&seen);
    assert_true(CPU_EQUAL(&seen, &all));
    long quota = kw_rt_cgroup_quota(""), cores = CPU_COUNT(&all);
    assert_int_equal(kw_rt_default_threads(), quota && quota < cores ? quota : cores);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_quota_above_a_nested_group_holds),
        cmocka_unit_test(version_1_is_read_where_it_is_mounted),
        cmocka_unit_test(the_usual_folders_count_with_no_proc),
        cmocka_unit_test(what_makes_no_sense_is_no_limit),
        cmocka_unit_test(the_pool_follows_the_process_and_not_its_first_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
