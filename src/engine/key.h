/* The name of a compile in the cache: a hash of its job, the compiler and the CPU. */
#ifndef KW_ENGINE_KEY_H
#define KW_ENGINE_KEY_H

#include "engine/weights/watched.h"
#include "format/job.h"

/* `source` is NULL, or holds the source in the job's stead. */
kw_error *kw_key_of_job(const kw_job *job, const kw_watched_file *source, kw_key *key);

#endif
