/* Files of code on disk, and the separate files that hold their symbols and DWARF. */
#ifndef KW_EXPLAIN_FILES_H
#define KW_EXPLAIN_FILES_H

#include "bridge/objects.h"

/* Empty unless it is a plain file that can be read. */
kw_span kw_map_file(const char *path);
void kw_unmap_file(kw_span image);

/* Looks where GDB does: by build ID and then by .gnu_debuglink, under `folder`, which may be NULL,
 * and under /usr/lib/debug. Only a file that belongs to this very build counts. It is mapped. */
kw_span kw_find_debug_file(const kw_mc_objects *llvm, kw_source object, const char *folder);

#endif
