/* The lowering of each front end's dialect. A refusal is left in the importer. */
#ifndef KW_COMPILER_IMPORT_DIALECTS_H
#define KW_COMPILER_IMPORT_DIALECTS_H

#include "compiler/import/importer.h"

void kw_import_hlo(kw_importer *im);
void kw_import_quant(kw_importer *im);
void kw_import_shape(kw_importer *im);
void kw_import_tosa(kw_importer *im);
void kw_import_sign_casts(kw_importer *im);

/* Makes every integer signless, unless some operation's meaning depends on a sign. */
void kw_drop_signs(MlirOperation module);

#endif
