/* The name of a compile in the cache: a hash of its job, the compiler and the CPU. */
#ifndef KW_ENGINE_KEY_H
#define KW_ENGINE_KEY_H

#include "format/hash.h"
#include "format/job.h"

/* `source` is -1, or a file that holds the job's source. */
kw_error *kw_key_of_job(const kw_job *job, int source, kw_key *key);

#endif
