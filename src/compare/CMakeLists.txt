# `compare`: two versions of a kernel, side by side.
target_sources(kw_core PRIVATE compare.c loops.c report.c results.c turns.c version.c)
