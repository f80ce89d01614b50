/* For a library that holds Debian's libgcc and libstdc++, the two functions that those take from a
 * glibc newer than 2.34. */
#include "loader/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the name is glibc's */
int _dl_find_object(void *address, struct dl_find_object *result) {
    *result = (struct dl_find_object){.dlfo_eh_frame = kw_system_frame_index(address)};
    return result->dlfo_eh_frame ? 0 : -1; /* the unwinder reads no other field */
}

uint32_t arc4random(void) {
    uint32_t bits;
    if (TEMP_FAILURE_RETRY(getrandom(&bits, sizeof bits, 0)) != sizeof bits)
        abort(); /* as glibc's does */
    return bits;
}
