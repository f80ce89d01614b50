# A model's layers: one copy of the code of equal ones, and the marks that a profile goes by.
target_sources(compiler PRIVATE marks.c share.c source.c)
