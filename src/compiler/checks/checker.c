#include "compiler/checks/checker.h"

#include "compiler/ir/control.h"

MlirValue kw_check_index(kw_checker *c, int64_t constant) {
    return kw_build_index(&c->b, constant);
}

MlirValue kw_check_add(kw_checker *c, MlirValue x, MlirValue y) {
    int64_t left = 1, right = 1;
    bool both = kw_constant_int(x, &left);
    both &= kw_constant_int(y, &right);
    if (both)
        return kw_check_index(c, (int64_t)((uint64_t)left + (uint64_t)right));
    return !left ? y : !right ? x : kw_apply(&c->b, "arith.addi", x, y);
}

MlirValue kw_check_offset(kw_checker *c, MlirValue x, int64_t constant) {
    return kw_check_add(c, x, kw_check_index(c, constant));
}

MlirValue kw_check_multiply(kw_checker *c, MlirValue x, MlirValue y) {
    int64_t left = 0, right = 0;
    bool both = kw_constant_int(x, &left);
    both &= kw_constant_int(y, &right);
    if (both)
        return kw_check_index(c, (int64_t)((uint64_t)left * (uint64_t)right));
    return left == 1 ? y : right == 1 ? x : kw_apply(&c->b, "arith.muli", x, y);
}

MlirValue kw_check_compare(kw_checker *c, MlirValue x, const char *predicate, int64_t constant) {
    return kw_build_compare(&c->b, predicate, x, kw_check_index(c, constant));
}

static MlirValue join(kw_checker *c, const char *name, MlirValue x, MlirValue y) {
    return !x.ptr ? y : !y.ptr ? x : kw_apply(&c->b, name, x, y);
}

MlirValue kw_check_or(kw_checker *c, MlirValue x, MlirValue y) {
    return join(c, "arith.ori", x, y);
}

MlirValue kw_check_and(kw_checker *c, MlirValue x, MlirValue y) {
    return join(c, "arith.andi", x, y);
}

MlirValue *kw_check_list(kw_checker *c, intptr_t count) {
    return kw_arena_alloc(&c->prover.symbolic.atoms.arena, count, sizeof(MlirValue));
}

MlirValue kw_check_count(kw_checker *c, MlirValue shaped) {
    MlirType type = mlirValueGetType(shaped);
    MlirValue one = kw_check_index(c, 1), count = one;
    if (mlirShapedTypeHasRank(type)) {
        for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
            count = kw_check_multiply(c, count, kw_build_dim(&c->b, shaped, i));
        return count;
    }
    bool memref = kw_is_memref(type);
    MlirValue rank = kw_build_typed(&c->b, memref ? "memref.rank" : "tensor.rank",
                                    mlirValueGetType(one), KW_VALUES(shaped));
    kw_scope loop = kw_open_for(&c->b, rank, one, (kw_carried){&count, 1});
    count = kw_check_multiply(
        c, count, kw_apply(&c->b, memref ? "memref.dim" : "tensor.dim", shaped, loop.index.value));
    kw_close(&c->b, &loop);
    return count;
}

static void require(kw_checker *c, MlirValue condition, kw_rt_failure failure, const char *text,
                    kw_values details) {
    if (kw_prove(&c->prover, condition, c->b.block))
        return;
    kw_build_require(c->unit, &c->b, condition, failure, text, details);
    kw_prover_note_requirement(&c->prover, condition, c->b.block);
}

void kw_require_that(kw_checker *c, MlirValue condition, const char *fault) {
    require(c, condition, KW_RT_OTHER,
            kw_arena_format(&c->unit->arena, "%s %s", kw_op_name(c->op), fault), (kw_values){0});
}

void kw_require_below(kw_checker *c, const char *what, MlirValue index, MlirValue size,
                      MlirValue unless) {
    require(c, kw_check_or(c, kw_build_compare(&c->b, "ult", index, size), unless),
            KW_RT_OUT_OF_BOUNDS, what, KW_VALUES(index, size));
}

void kw_require_index(kw_checker *c, MlirValue shaped, intptr_t dimension, MlirValue index,
                      MlirValue unless) {
    kw_require_below(c, kw_arena_format(&c->unit->arena, "dimension %td", dimension), index,
                     kw_build_dim(&c->b, shaped, dimension), unless);
}

void kw_require_equal(kw_checker *c, const char *what, MlirValue actual, MlirValue wanted,
                      MlirValue unless) {
    require(c, kw_check_or(c, kw_build_compare(&c->b, "eq", actual, wanted), unless),
            KW_RT_SIZE_MISMATCH, what, KW_VALUES(actual, wanted));
}

MlirValue kw_require_product(kw_checker *c, MlirValue x, MlirValue y) {
    kw_symbolic *s = &c->prover.symbolic;
    kw_interval a = kw_linear_range(kw_symbolic_value(s, x)),
                b = kw_linear_range(kw_symbolic_value(s, y));
    if (KW_MAX(a.most, -a.least) * KW_MAX(b.most, -b.least) <= INT64_MAX ||
        (a.least == 1 && a.most == 1) || (b.least == 1 && b.most == 1))
        return kw_check_multiply(c, x, y);
    MlirType index = mlirValueGetType(x);
    MlirOperation wide =
        KW_BUILD(&c->b, "arith.mulsi_extended", KW_VALUES(x, y), KW_TYPES(index, index));
    MlirValue negative = kw_check_compare(c, mlirOperationGetResult(wide, 0), "slt", 0);
    MlirValue sign = kw_build_same(
        &c->b, "arith.select", KW_VALUES(negative, kw_check_index(c, -1), kw_check_index(c, 0)));
    kw_require_that(c, kw_build_compare(&c->b, "eq", mlirOperationGetResult(wide, 1), sign),
                    "has sizes or strides whose product overflows");
    return kw_check_multiply(c, x, y);
}
