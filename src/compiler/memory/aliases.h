/* Which tensors may share a buffer, and which of them a write to it would clobber. The sets are
 * built in program order, so at each operation they hold the tensors that exist by then. */
#ifndef KW_COMPILER_MEMORY_ALIASES_H
#define KW_COMPILER_MEMORY_ALIASES_H

#include "compiler/ir/map.h"
#include "compiler/memory/effects.h"

typedef struct kw_alias_set {
    struct kw_alias_set *parent; /* of the union-find forest; NULL at a root, whose fields count */
    kw_value_list members;       /* those that may still be used */
    size_t birth;                /* the number of sets that were made before its oldest buffer */
    bool read_only;              /* a constant, or a buffer that is only lent */
    bool escaped;                /* it may be read at any later time, as a memref or by a task */
    bool written;
} kw_alias_set;

typedef struct kw_tensor_info {
    kw_alias_set *set;
    MlirValue storage; /* the first tensor that has exactly the same places in memory */
    bool undefined;    /* nobody has given it elements */
} kw_tensor_info;

typedef struct kw_aliases {
    kw_arena *arena;
    kw_map tensors; /* from a value to its kw_tensor_info */
    size_t set_count;
} kw_aliases;

/* A tensor that has not been added is taken to be read-only. */
kw_tensor_info *kw_tensor_info_of(kw_aliases *aliases, MlirValue tensor);
kw_alias_set *kw_alias_set_of(kw_aliases *aliases, MlirValue tensor);

/* Adds a tensor that has a buffer of its own, or that has the same places as `other`. */
kw_tensor_info *kw_aliases_add(kw_aliases *aliases, MlirValue tensor);
kw_tensor_info *kw_aliases_add_same(kw_aliases *aliases, MlirValue tensor, MlirValue other);

void kw_aliases_merge(kw_aliases *aliases, MlirValue x, MlirValue y);

/* Whether two tensors certainly have the same places in memory. */
bool kw_same_storage(kw_aliases *aliases, MlirValue x, MlirValue y);

/* The tensors that are still needed if `op` overwrites that operand. Operands after it that `op`
 * also overwrites are left for their own turn. For kw_vec_destroy. */
kw_value_list kw_find_conflicts(kw_aliases *aliases, MlirOperation op, intptr_t operand);

/* Whether the elements of `tensor`, or of one that may share its buffer, are needed from `op` on.
 */
bool kw_is_buffer_live(kw_aliases *aliases, MlirValue tensor, MlirOperation op);

#endif
