/* The store of compiled objects. It never fails: what goes wrong is a miss. */
#ifndef KW_CACHE_CACHE_H
#define KW_CACHE_CACHE_H

#include "format/hash.h"
#include "loader/object.h"

bool kw_cache_fetch(kw_key key, kw_object *object);
void kw_cache_store(kw_key key, kw_span object);

#endif
