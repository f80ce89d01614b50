/* The store of compiled objects and packed weights. It never fails: what goes wrong is a miss. */
#ifndef KW_CACHE_CACHE_H
#define KW_CACHE_CACHE_H

#include "format/hash.h"
#include "loader/object.h"

bool kw_cache_fetch(kw_key key, kw_object *object);
void kw_cache_store(kw_key key, kw_span object);

bool kw_cache_fetch_weights(kw_key key, kw_object *weights);
void kw_cache_store_weights(kw_key key, kw_span weights);

#endif
