/* The one lock over what the whole process shares: loaded images, libraries and listeners. No call
 * of a kernel takes it. A thread may take it again, and it is free in a forked child. */
#ifndef KW_LOADER_LOCK_H
#define KW_LOADER_LOCK_H

void kw_loader_lock(void);
void kw_loader_unlock(void);

#endif
