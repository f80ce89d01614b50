target_sources(kw_core PRIVATE cache.c)
