/* Control over MLIR's folders, patterns and passes, which its C interface does not give. */
#ifndef KW_BRIDGE_REWRITES_H
#define KW_BRIDGE_REWRITES_H

#include <mlir-c/IR.h>
#include <mlir-c/Pass.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A pattern goes by the name of its class, without namespaces or template arguments. These names
 * stand for the other rewrites. */
#define KW_UNNAMED "unnamed"           /* the patterns that are plain functions */
#define KW_FOLDER "fold"               /* the operation's folder */
#define KW_RESULT_SIZES "result-sizes" /* a linalg operation's account of its results' sizes */
#define KW_BLOCK_MERGING                                                                           \
    "merge-blocks" /* of like blocks under the operation that a pass runs on                       \
                    */

/* Asked before a folder or pattern is tried on `op`, in whichever pass or builder. */
typedef bool kw_bridge_rewrite_filter(MlirOperation op, MlirStringRef pattern);

/* The filter is the process's. NULL lets every rewrite through. */
void kw_bridge_filter_rewrites(kw_bridge_rewrite_filter *filter);

/* Asked which canonicalization patterns to run. They are those of the operation or dialect
 * `owner`, and an empty `pattern` asks whether any is wanted. */
typedef bool kw_bridge_pattern_choice(MlirStringRef owner, MlirStringRef pattern);

/* Registers a pass that is `canonicalize` with the chosen patterns alone. `name` must last. */
void kw_bridge_register_canonicalizer(const char *name, kw_bridge_pattern_choice *choice);

/* Told of each pass by its name in pipelines: before it runs, and after it has succeeded. */
typedef void kw_bridge_pass_listener(MlirStringRef pass, bool finished, void *context);
void kw_bridge_listen_to_passes(MlirPassManager manager, kw_bridge_pass_listener *listener,
                                void *context);

/* Whether one region could stand for the other: they are equal but for their locations. */
bool kw_bridge_regions_are_equivalent(MlirRegion x, MlirRegion y);

#ifdef __cplusplus
}
#endif

#endif
