/* The pass `simplify`, which our pipelines run where others would run `canonicalize`. */
#ifndef KW_COMPILER_IR_SIMPLIFY_H
#define KW_COMPILER_IR_SIMPLIFY_H

void kw_register_simplify(void);

#endif
