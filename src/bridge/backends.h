/* LLVM's back ends, each started when it is first asked for. Which ones a program holds is decided
 * where it is linked, by kw_link_backends in cmake/Tables.cmake. */
#ifndef KW_BRIDGE_BACKENDS_H
#define KW_BRIDGE_BACKENDS_H

#include <stddef.h>

typedef struct kw_backend {
    const char *name;
    void (*start_info)(void);     /* enters it in LLVM's registry */
    void (*start_tables)(void);   /* the MC layer's descriptions */
    void (*start_assembly)(void); /* its parser, disassembler and MCA hooks, if they are linked */
} kw_backend;

#ifdef __cplusplus
namespace llvm {
class Target;
class Triple;
} // namespace llvm

namespace kw {
enum class Need { name, tables, assembly };

/* The triple's back end, started as far as needed; null if it is not linked. Thread-safe. */
const llvm::Target *find_backend(const llvm::Triple &triple, Need need);
} // namespace kw

extern "C" {
#endif

extern const kw_backend kw_backends[];
extern const size_t kw_backend_count;

#ifdef __cplusplus
}
#endif

#endif
