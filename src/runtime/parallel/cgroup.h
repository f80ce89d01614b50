/* Linux's control groups, of either version. */
#ifndef KW_RUNTIME_PARALLEL_CGROUP_H
#define KW_RUNTIME_PARALLEL_CGROUP_H

/* The least quota of processors among the process's group and those above it, rounded up; 0 for no
 * limit. `root` goes before each path: "" for the system's own files. */
long kw_rt_cgroup_quota(const char *root);

#endif
