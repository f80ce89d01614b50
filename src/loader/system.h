/* The libraries that the system's own loader has loaded. */
#ifndef KW_LOADER_SYSTEM_H
#define KW_LOADER_SYSTEM_H

/* The .eh_frame_hdr of the one that holds the address, or NULL. Safe in a signal handler. */
void *kw_system_frame_index(const void *address);

#endif
