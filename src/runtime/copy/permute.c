/* With AVX-512's permutation of bytes, one masked load and one masked store move all the elements
 * that lie within 64 bytes, whatever their size and step. */
#include "runtime/copy/plane.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <stdlib.h>
#include <sys/platform/x86.h>

enum {
    WINDOW = 64,
    LONGEST_STEP = 12, /* beyond which a window holds too few */
    GROUPS_AHEAD = 32, /* masked accesses do not always train the CPU's own prefetcher */
};

/* Where a group of elements lies on one side. */
typedef struct side {
    int64_t first; /* the offset of its first element in the window */
    uint64_t mask; /* of its bytes */
} side;

static side lay_out(int64_t size, int64_t step, int64_t count) {
    side s = {step < 0 ? -step * (count - 1) : 0};
    for (int64_t i = 0; i < count; i++)
        s.mask |= ((1ULL << size) - 1) << (s.first + i * step);
    return s;
}

__attribute__((target("avx512bw,avx512vbmi"))) static void permute(kw_copy_plane p, int64_t group) {
    side from = lay_out(p.size, p.columns.from, group), to = lay_out(p.size, p.columns.to, group);
    __m512i order = _mm512_setzero_si512(),
            identity = _mm512_set_epi64(0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928,
                                        0x2726252423222120, 0x1f1e1d1c1b1a1918, 0x1716151413121110,
                                        0x0f0e0d0c0b0a0908, 0x0706050403020100);
    for (int64_t i = 0; i < group; i++) {
        int64_t source = from.first + i * p.columns.from, place = to.first + i * p.columns.to;
        order = _mm512_mask_add_epi8(order, ((1ULL << p.size) - 1) << place, identity,
                                     _mm512_set1_epi8((char)(source - place)));
    }
    /* The last group is moved back to end with the row, and so copies some elements again. */
    int64_t last = p.columns.count - group;
    for (int64_t i = 0; i < p.rows.count; i++, p.from += p.rows.from, p.to += p.rows.to) {
        for (int64_t next = 0; next < p.columns.count; next += group) {
            int64_t j = next < last ? next : last;
            __builtin_prefetch(p.from + (j + GROUPS_AHEAD * group) * p.columns.from);
            __builtin_prefetch(p.to + (j + GROUPS_AHEAD * group) * p.columns.to);
            __m512i bytes =
                _mm512_maskz_loadu_epi8(from.mask, p.from + j * p.columns.from - from.first);
            _mm512_mask_storeu_epi8(p.to + j * p.columns.to - to.first, to.mask,
                                    _mm512_permutexvar_epi8(order, bytes));
        }
    }
}

bool kw_rt_permute_rows(const kw_copy_plane *plane) {
    int64_t from = llabs(plane->columns.from), to = llabs(plane->columns.to);
    int64_t longest = from > to ? from : to;
    if (to < plane->size || longest > LONGEST_STEP || !CPU_FEATURE_ACTIVE(AVX512_VBMI) ||
        !CPU_FEATURE_ACTIVE(AVX512BW))
        return false;
    int64_t group = (WINDOW - plane->size) / longest + 1;
    permute(*plane, group < plane->columns.count ? group : plane->columns.count);
    return true;
}

#else
bool kw_rt_permute_rows(const kw_copy_plane *plane) {
    (void)plane;
    return false;
}
#endif
