/* JSON, laid out byte for byte as LLVM's is. Jansson spells exponents and control characters
 * differently, and llvm-mca's names of ports hold control characters.
 *
 * The caller gives an object's keys in alphabetical order. Inside an array, the key is NULL. */
#ifndef KW_SIM_VIEWS_JSON_H
#define KW_SIM_VIEWS_JSON_H

#include "sim/views/page.h"

typedef struct kw_json {
    kw_page *page;
    unsigned depth;
    bool has_items; /* the innermost open object or array */
} kw_json;

/* The bracket is '{' or '[', and then '}' or ']'. */
void kw_json_open(kw_json *json, const char *key, char bracket);
void kw_json_close(kw_json *json, char bracket);

void kw_json_count(kw_json *json, const char *key, uint64_t count);
void kw_json_real(kw_json *json, const char *key, double real);
void kw_json_bool(kw_json *json, const char *key, bool value);

/* Bytes that are not UTF-8 become U+FFFD. */
void kw_json_string(kw_json *json, const char *key, kw_span text);

#endif
