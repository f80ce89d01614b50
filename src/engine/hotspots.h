/* What the profiles of kernels and of programs share. */
#ifndef KW_ENGINE_HOTSPOTS_H
#define KW_ENGINE_HOTSPOTS_H

#include <kernwright/profile.h>

#include <stdlib.h>

/* Sorts one or more spots of a sample each, and adds up the equal ones. Gives how many are left. */
static inline size_t kw_merge_hotspots(kw_hotspot *spots, size_t count,
                                       int (*compare)(const void *, const void *)) {
    qsort(spots, count, sizeof *spots, compare);
    kw_hotspot *last = spots;
    for (const kw_hotspot *next = last + 1; next < spots + count; next++) {
        if (compare(last, next) != 0) {
            *++last = *next;
        } else {
            last->share += next->share;
            last->samples++;
        }
    }
    return last + 1 - spots;
}

#endif
