# Products whose operands are computed, not stored. products.h tells how the parts fit together.
target_sources(compiler PRIVATE
  attention.c expression.c gather.c nibbles.c products.c space.c write.c
)
