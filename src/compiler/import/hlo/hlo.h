/* What the converters of JAX and PyTorch leave when they lower to linalg: a few operations of
 * StableHLO and of `tm_tensor`, in MLIR's generic form. Each algorithm stands once, and each
 * dialect has a function that reads its operation into that algorithm's terms.
 *
 * MLIR does not know these dialects and has verified nothing, so all that is read is checked. Every
 * operand and result is a ranked tensor, and no integer has a sign. */
#ifndef KW_COMPILER_IMPORT_HLO_HLO_H
#define KW_COMPILER_IMPORT_HLO_HLO_H

#include "compiler/import/loops.h"
#include "compiler/ir/control.h"

/* Each replaces the uses of the operation in hand, or else refuses it. */
void kw_hlo_while(kw_importer *im);
void kw_hlo_case(kw_importer *im);
void kw_hlo_if(kw_importer *im);
void kw_hlo_barrier(kw_importer *im);
void kw_hlo_concatenate(kw_importer *im);
void kw_hlo_sort(kw_importer *im);
void kw_hlo_scatter(kw_importer *im);
void kw_hlo_reduce_window(kw_importer *im);
void kw_hlo_select_and_scatter(kw_importer *im);
void kw_hlo_fft(kw_importer *im);
void kw_hlo_cholesky(kw_importer *im);
void kw_hlo_triangular_solve(kw_importer *im);
void kw_hlo_lu(kw_importer *im);
void kw_tm_sort(kw_importer *im);
void kw_tm_topk(kw_importer *im);
void kw_tm_scan(kw_importer *im);
void kw_tm_scatter(kw_importer *im);
void kw_tm_attention(kw_importer *im);

/* On a `stablehlo.scatter`, from before the signs were dropped. */
#define KW_UNSIGNED_INDICES "kw.unsigned_indices"

/* operands.c */

typedef struct kw_tensors {
    kw_tensor *items;
    size_t count;
} kw_tensors;

typedef KW_VEC(int64_t) kw_numbers;

/* Refuses the operation with `complaint` unless the condition holds. True while nothing has been
 * refused. */
bool kw_hlo_expect(kw_importer *im, bool condition, const char *complaint);
bool kw_hlo_expect_counts(kw_importer *im, size_t operands, size_t results);

void kw_hlo_expect_sizes(kw_importer *im, const char *what, kw_values actual, kw_values wanted);

/* Operands that must all have one shape. */
kw_tensors kw_hlo_operands(kw_importer *im, size_t first, size_t count);
kw_tensors kw_hlo_new_tensors(kw_importer *im, size_t count);
void kw_hlo_replace(kw_importer *im, kw_tensors results);

/* Attributes. An absent flag is false, and an absent list is `count` times `otherwise`. */
bool kw_hlo_flag(kw_importer *im, const char *name);
size_t kw_hlo_axis(kw_importer *im, const char *name, size_t rank);
const int64_t *kw_hlo_list(kw_importer *im, const char *name, size_t count, int64_t otherwise);

/* The list or number after "`field` =" in an attribute such as `#stablehlo.scatter<...>`. */
kw_numbers kw_hlo_field(kw_importer *im, const char *name, const char *field);

/* A lasting copy of `values` with one of them changed. */
kw_values kw_hlo_with(kw_importer *im, kw_values values, size_t position, MlirValue value);
MlirValue kw_hlo_product(kw_importer *im, kw_values sizes, size_t first, size_t end);

/* Whether a size is known to be zero. */
bool kw_hlo_is_empty(kw_values sizes);

/* regions.c */

/* Ends a region's one block with `scf.yield`, which MLIR knows for a terminator, and gives that.
 * Null once the operation is refused. */
MlirOperation kw_hlo_close_region(kw_importer *im, intptr_t region);

/* Makes a region a function of scalars, which must have these types. False if it has not. */
bool kw_hlo_read_region(kw_importer *im, intptr_t region, kw_types arguments, kw_types results);

/* The same for a region that combines an element of each tensor with another of each. */
bool kw_hlo_read_combiner(kw_importer *im, intptr_t region, kw_tensors tensors);

/* Builds a copy of such a region. It takes `first`, and then `second`. */
kw_values kw_hlo_apply(kw_importer *im, intptr_t region, kw_values first, kw_values second);

/* buffers.c */

/* Enters loops over a box, whose points may run on threads. `*point` gets their indexes. Gives the
 * place after them. */
kw_builder kw_hlo_begin_parallel(kw_importer *im, kw_values sizes, kw_values *point);

MlirValue kw_hlo_allocate(kw_importer *im, MlirType element, kw_values sizes);

/* Once a buffer is written for the last time. */
kw_tensor kw_hlo_to_tensor(kw_importer *im, MlirValue buffer, kw_values sizes);

/* Accesses of a tensor or buffer, which the caller keeps in bounds. For a tensor, a store gives the
 * new one. */
MlirValue kw_hlo_load(kw_importer *im, MlirValue array, kw_values indices);
MlirValue kw_hlo_store(kw_importer *im, MlirValue element, MlirValue array, kw_values indices);

/* The indexes of a generic's first loops. */
kw_values kw_hlo_point(kw_importer *im, size_t loops);

/* scan.c */

/* Element i of a result combines the inputs' elements up to i, by the first region. */
typedef struct kw_scan {
    kw_tensors inputs;
    size_t axis;
    bool backward;   /* from i to the end instead */
    kw_values seeds; /* what the first elements are combined with, if anything */
} kw_scan;

kw_tensors kw_hlo_scan(kw_importer *im, const kw_scan *scan);

/* scatter.c */

/* Combines each update with the element of a vector that its index names, by a region. An index
 * outside the vector is passed over. */
kw_tensor kw_hlo_scatter_elements(kw_importer *im, intptr_t region, kw_tensor vector,
                                  kw_tensor indices, kw_tensor updates);

/* keys.c */

/* If the first region only compares one function of its two sets of arguments, gives that function
 * of each element of `operands`: an i32 or i64 that is less, as unsigned, for what comes earlier.
 * Else the tensor's value is null. */
kw_tensor kw_hlo_sort_keys(kw_importer *im, kw_tensors operands);

#endif
