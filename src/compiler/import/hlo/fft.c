/* Fourier transforms of any length, in O(n log n), as linalg on the real and imaginary parts. So
 * they are vectorized, threaded and offloaded like any other linalg.
 *
 * A transform runs along the middle of [outer, n, inner], and vectors run along `inner`. With
 * n = r * m, it is one of length r, a twiddle, and one of length m whose `inner` is r times as long
 * (Stockham's order, which needs no bit reversal). A large prime becomes a convolution, after
 * Bluestein. */
#include "compiler/import/hlo/hlo.h"

#include <inttypes.h>
#include <math.h>

enum {
    RADIX = 8,               /* the most that smaller factors are joined into */
    LARGEST_PRIME = 127,     /* that is transformed by its matrix */
    WIDE = 16,               /* an `inner` that fills the vectors */
    LARGEST_TABLE = 1 << 15, /* of a stage's matrices, with the twiddles in them */
    FEWEST_HALVED = 16,
    LONGEST_ABREAST = 2048, /* whose transforms, side by side, stay in the cache */
    LONGEST = 1 << 28,
};

typedef struct planes {
    kw_tensor re, im; /* the latter is null for real numbers */
} planes;

typedef struct fourier {
    kw_importer *im;
    MlirType real;
    int sign; /* of the exponent */
} fourier;

typedef struct parts {
    MlirValue re, im;
} parts;

static int64_t size_of(planes x, size_t axis) {
    return mlirShapedTypeGetDimSize(mlirValueGetType(x.re.value), axis);
}

static planes reshape(const fourier *f, planes x, kw_values sizes) {
    x.re = kw_tensor_reshape(f->im, x.re, sizes);
    if (x.im.value.ptr)
        x.im = kw_tensor_reshape(f->im, x.im, sizes);
    return x;
}

static planes constant(const fourier *f, kw_values sizes, const double *re, const double *im,
                       size_t count) {
    MlirType type = kw_tensor_type(f->im, f->real, sizes);
    float *narrow = kw_alloc(count, sizeof *narrow);
    kw_tensor tensors[2];
    for (int part = 0; part < 2; part++) {
        const double *numbers = part ? im : re;
        for (size_t i = 0; i < count; i++)
            narrow[i] = (float)numbers[i];
        tensors[part] = kw_tensor_from_constant(
            f->im, mlirTypeIsAF32(f->real) ? mlirDenseElementsAttrFloatGet(type, count, narrow)
                                           : mlirDenseElementsAttrDoubleGet(type, count, numbers));
    }
    free(narrow);
    return (planes){tensors[0], tensors[1]};
}

/* The `power` of the nth root of unity. Those on the axes are exact. */
static void root(int sign, int64_t power, int64_t n, double *re, double *im) {
    power %= n;
    double angle = 2 * M_PI * (double)(2 * power > n ? power - n : power) / (double)n;
    bool on_axis = 4 * power % n == 0;
    *re = on_axis ? round(cos(angle)) : cos(angle);
    *im = sign * (on_axis ? round(sin(angle)) : sin(angle));
}

/* Element [p, j, k] is the power j * k of the rth root, times the twiddle for [p, k]. */
static planes twiddled_matrices(const fourier *f, int64_t m, int64_t r) {
    int64_t count = m * r * r;
    double *re = kw_alloc(2 * count, sizeof *re), *im = re + count;
    for (int64_t i = 0; i < count; i++)
        root(f->sign, (i / r % r * m + i / (r * r)) * (i % r), m * r, &re[i], &im[i]);
    MlirValue side = kw_size(f->im, r);
    planes table = constant(f, KW_VALUES(kw_size(f->im, m), side, side), re, im, count);
    free(re);
    return table;
}

/* Element [i, j] is the power i * j of the nth root. */
static planes powers(const fourier *f, int64_t rows, int64_t columns, int64_t n) {
    size_t count = rows * columns;
    double *re = kw_alloc(2 * count, sizeof *re), *im = re + count;
    for (size_t i = 0; i < count; i++)
        root(f->sign, (int64_t)(i / columns * (i % columns)), n, &re[i], &im[i]);
    planes table =
        constant(f, KW_VALUES(kw_size(f->im, rows), kw_size(f->im, columns)), re, im, count);
    free(re);
    return table;
}

/* It may be fused with its neighbours, which is no less accurate. */
static MlirValue contracted(kw_builder *b, const char *name, MlirValue x, MlirValue y) {
    MlirValue result = KW_OP(b, name, x, y);
    kw_set_attribute(kw_definer(result), "fastmath",
                     kw_parse_attribute(b->context, "#arith.fastmath<contract>"));
    return result;
}

/* `sum` and the imaginary part of `x` may be null, for zero. */
static parts multiply_add(kw_builder *b, parts x, parts w, parts sum) {
    parts result = {contracted(b, "arith.mulf", x.re, w.re),
                    contracted(b, "arith.mulf", x.re, w.im)};
    if (sum.re.ptr) {
        result.re = contracted(b, "arith.addf", sum.re, result.re);
        result.im = contracted(b, "arith.addf", sum.im, result.im);
    }
    if (x.im.ptr) {
        result.re = contracted(b, "arith.subf", result.re, contracted(b, "arith.mulf", x.im, w.im));
        result.im = contracted(b, "arith.addf", result.im, contracted(b, "arith.mulf", x.im, w.re));
    }
    return result;
}

/* Multiplies `x` by a table, each at its subscripts, and sums over a reduction if there is one. */
typedef struct product {
    const char *loops;
    planes x;
    const char *x_at;
    planes table;
    const char *table_at;
} product;

static planes multiply(const fourier *f, product p, kw_values sizes) {
    kw_importer *im = f->im;
    kw_generic g = {
        p.loops,
        {{p.table.re, p.table_at}, {p.table.im, p.table_at}, {p.x.re, p.x_at}, {p.x.im, p.x_at}}};
    for (int part = 0; part < 2; part++)
        g.outputs[part].tensor = p.loops ? kw_tensor_fill(im, kw_zeros(&im->b, f->real), sizes)
                                         : kw_tensor_empty(im, f->real, sizes);
    kw_begin_generic(im, &g);
    parts y = multiply_add(&im->b, (parts){g.in[2], g.in[3]}, (parts){g.in[0], g.in[1]},
                           p.loops ? (parts){g.out[0], g.out[1]} : (parts){0});
    kw_end_generic(im, &g, KW_VALUES(y.re, y.im));
    return (planes){g.outputs[0].tensor, g.outputs[1].tensor};
}

static int64_t least_factor(int64_t n) {
    for (int64_t factor = 2; factor * factor <= n; factor++)
        if (n % factor == 0)
            return factor;
    return n;
}

/* The greatest factor of `n` up to `most`, or else its least. */
static int64_t factor_within(int64_t n, int64_t most) {
    for (int64_t factor = most; factor > 1; factor--)
        if (n % factor == 0)
            return factor;
    return least_factor(n);
}

static planes transform(const fourier *f, planes x);

static planes slice_middle(const fourier *f, planes x, int64_t length) {
    if (length == size_of(x, 1))
        return x;
    MlirValue zero = kw_size(f->im, 0);
    kw_tensor_box box = {KW_VALUES(zero, zero, zero),
                         kw_hlo_with(f->im, x.re.sizes, 1, kw_size(f->im, length))};
    x.re = kw_tensor_slice(f->im, x.re, box);
    x.im = kw_tensor_slice(f->im, x.im, box);
    return x;
}

static planes pad_middle(const fourier *f, planes x, int64_t length) {
    MlirValue zero = kw_size(f->im, 0);
    MlirValue padding[] = {zero, zero, zero, kw_size(f->im, length - size_of(x, 1)), zero, zero};
    x.re = kw_tensor_pad(f->im, x.re, padding, kw_zeros(&f->im->b, f->real));
    x.im = kw_tensor_pad(f->im, x.im, padding, kw_zeros(&f->im->b, f->real));
    return x;
}

static planes scale_middle(const fourier *f, planes x, planes factors) {
    return multiply(f, (product){NULL, x, NULL, factors, "d1"}, x.re.sizes);
}

/* j * k is (j^2 + k^2 - (k - j)^2) / 2, so the transform is a convolution between two products with
 * a chirp. The convolution is done by transforms of a power of two. */
static planes convolve_with_chirp(const fourier *f, planes x) {
    kw_importer *im = f->im;
    int64_t n = size_of(x, 1), length = 1;
    while (length < 2 * n - 1)
        length *= 2;
    double *re = kw_alloc(2 * (n + length), sizeof *re), *imaginary = re + n,
           *filter_re = imaginary + n, *filter_im = filter_re + length;
    for (int64_t j = 0; j < n; j++) {
        root(f->sign, j * j, 2 * n, &re[j], &imaginary[j]);
        filter_re[j] = filter_re[(length - j) % length] = re[j] / (double)length;
        filter_im[j] = filter_im[(length - j) % length] = -imaginary[j] / (double)length;
    }
    MlirValue one = kw_size(im, 1), size = kw_size(im, length);
    planes chirp = constant(f, KW_VALUES(kw_size(im, n)), re, imaginary, n),
           filter = constant(f, KW_VALUES(one, size, one), filter_re, filter_im, length);
    free(re);

    x = pad_middle(f, scale_middle(f, x, chirp), length);
    filter = reshape(f, transform(f, filter), KW_VALUES(size));
    x = scale_middle(f, transform(f, x), filter);
    x = transform(&(fourier){im, f->real, -f->sign}, x);
    return scale_middle(f, slice_middle(f, x, n), chirp);
}

static bool is_by_matrix(int64_t n) {
    return n <= RADIX || (n <= LARGEST_PRIME && least_factor(n) == n);
}

static planes transform(const fourier *f, planes x) {
    kw_importer *im = f->im;
    kw_values sizes = x.re.sizes;
    int64_t n = size_of(x, 1), inner = size_of(x, 2);
    if (is_by_matrix(n) || (n <= 2 * WIDE && inner == 1))
        return multiply(f, (product){"pppr", x, "d0, d3, d2", powers(f, n, n, n), "d3, d1"}, sizes);
    if (least_factor(n) == n)
        return convolve_with_chirp(f, x);

    /* Where `inner` is short, two halves of about the same length give each other a long one. */
    int64_t r = factor_within(n, inner < WIDE ? (int64_t)sqrt((double)n) : RADIX), m = n / r;
    MlirValue outer = sizes.items[0], r_size = kw_size(im, r), m_size = kw_size(im, m);
    kw_values before = KW_VALUES(outer, r_size, m_size, sizes.items[2]),
              after = KW_VALUES(outer, m_size, r_size, sizes.items[2]);
    if (inner >= WIDE && is_by_matrix(r) && n * r <= LARGEST_TABLE) {
        x = multiply(f,
                     (product){"ppppr", reshape(f, x, before), "d0, d4, d1, d3",
                               twiddled_matrices(f, m, r), "d1, d4, d2"},
                     after);
    } else {
        x = transform(f, reshape(f, x, KW_VALUES(outer, r_size, kw_size(im, m * inner))));
        x = multiply(
            f,
            (product){NULL, reshape(f, x, before), "d0, d2, d1, d3", powers(f, m, r, n), "d1, d2"},
            after);
    }
    x = reshape(f, x, KW_VALUES(outer, m_size, kw_size(im, r * inner)));
    return reshape(f, transform(f, x), sizes);
}

static planes new_planes(const fourier *f, kw_values sizes) {
    kw_tensor re = kw_tensor_empty(f->im, f->real, sizes);
    return (planes){re, kw_tensor_empty(f->im, f->real, sizes)};
}

/* Copies `re` and `im`, each at its subscripts. The latter may be null. */
static planes copy(const fourier *f, kw_subscripted re, kw_subscripted im, kw_values sizes) {
    planes y = new_planes(f, sizes);
    bool has_both = im.tensor.value.ptr;
    kw_generic g = {.inputs = {re, im}, .outputs = {{y.re}, {has_both ? y.im : im.tensor}}};
    kw_begin_generic(f->im, &g);
    kw_end_generic(f->im, &g, (kw_values){g.in, 1 + has_both});
    return (planes){g.outputs[0].tensor, g.outputs[1].tensor};
}

static planes transpose(const fourier *f, planes x) {
    const MlirValue *sizes = x.re.sizes.items;
    return copy(f, (kw_subscripted){x.re, "d0, d2, d1"}, (kw_subscripted){x.im, "d0, d2, d1"},
                KW_VALUES(sizes[0], sizes[2], sizes[1]));
}

static kw_values with_length(const fourier *f, planes x, int64_t length) {
    return kw_hlo_with(f->im, x.re.sizes, 1, kw_size(f->im, length));
}

/* A real signal of even length n is transformed as n / 2 complex numbers. Either spectrum follows
 * from the other as y[k] = p[k] x[k] + (1 - p[k]) conj(x[n / 2 - k]). An inverse transform ignores
 * the imaginary parts of its first and last frequencies. */
static planes untangle(const fourier *f, planes x, int64_t count) {
    kw_importer *im = f->im;
    kw_builder *b = &im->b;
    int64_t half = size_of(x, 1) - 1;
    bool is_inverse = f->sign > 0;
    double *numbers = kw_alloc(4 * count, sizeof *numbers), weight = is_inverse ? 1 : 0.5;
    for (int64_t k = 0; k < count; k++) {
        double re, imaginary;
        root(f->sign, k, 2 * half, &re, &imaginary);
        numbers[k] = weight * (1 - f->sign * imaginary);
        numbers[count + k] = weight * f->sign * re;
        numbers[2 * count + k] = weight * (1 + f->sign * imaginary);
        numbers[3 * count + k] = -numbers[count + k];
    }
    kw_values length = KW_VALUES(kw_size(im, count));
    planes p = constant(f, length, numbers, numbers + count, count),
           q = constant(f, length, numbers + 2 * count, numbers + 3 * count, count),
           y = new_planes(f, with_length(f, x, count));
    free(numbers);

    const char *mirrored = kw_arena_format(&im->unit->arena, "d0, %" PRId64 " - d1, d2", half);
    planes cut = slice_middle(f, x, count);
    kw_generic g = {.inputs = {{cut.re},
                               {cut.im},
                               {x.re, mirrored},
                               {x.im, mirrored},
                               {p.re, "d1"},
                               {p.im, "d1"},
                               {q.re, "d1"},
                               {q.im, "d1"}},
                    .outputs = {{y.re}, {y.im}}};
    kw_begin_generic(im, &g);
    parts own = {g.in[0], g.in[1]}, other = {g.in[2], KW_OP(b, "arith.negf", g.in[3])};
    if (is_inverse) {
        MlirValue is_end = kw_compare_to(b, "eq", kw_generic_index(im, 1), 0);
        own.im = kw_select(b, is_end, kw_zeros(b, f->real), own.im);
        other.im = kw_select(b, is_end, kw_zeros(b, f->real), other.im);
    }
    own = multiply_add(b, own, (parts){g.in[4], g.in[5]}, (parts){0});
    other = multiply_add(b, other, (parts){g.in[6], g.in[7]}, (parts){0});
    MlirValue re = KW_OP(b, "arith.addf", own.re, other.re);
    kw_end_generic(im, &g, KW_VALUES(re, KW_OP(b, "arith.addf", own.im, other.im)));
    return (planes){g.outputs[0].tensor, g.outputs[1].tensor};
}

/* With its first element again at the end. */
static kw_tensor wrap_around(const fourier *f, kw_tensor x, kw_tensor first, kw_values sizes) {
    MlirValue longer = KW_BUILD_VALUE(&f->im->b, "tensor.concat", KW_VALUES(x.value, first.value),
                                      KW_TYPES(kw_tensor_type(f->im, f->real, sizes)),
                                      {{"dim", kw_integer(&f->im->b, 64, 1)}});
    return (kw_tensor){longer, f->real, sizes};
}

static planes from_real(const fourier *f, planes x, int64_t n) {
    if (n % 2 || n < FEWEST_HALVED)
        return slice_middle(f, transform(f, x), n / 2 + 1);
    planes z =
        transform(f, copy(f, (kw_subscripted){x.re, "d0, d1 * 2, d2"},
                          (kw_subscripted){x.re, "d0, d1 * 2 + 1, d2"}, with_length(f, x, n / 2)));
    planes first = slice_middle(f, z, 1);
    kw_values sizes = with_length(f, z, n / 2 + 1);
    z.re = wrap_around(f, z.re, first.re, sizes);
    z.im = wrap_around(f, z.im, first.im, sizes);
    return untangle(f, z, n / 2 + 1);
}

/* The upper frequencies are the conjugates of the lower, and add the same to the real part of the
 * outcome. So without halving, the lower count twice and the upper are zero. */
static planes to_real(const fourier *f, planes x, int64_t n) {
    kw_importer *im = f->im;
    int64_t given = n / 2 + 1;
    if (n % 2 || n < FEWEST_HALVED) {
        double *weights = kw_alloc(2 * given, sizeof *weights);
        for (int64_t k = 0; k < given; k++)
            weights[k] = k == 0 || 2 * k == n ? 1 : 2;
        x = scale_middle(
            f, x, constant(f, KW_VALUES(kw_size(im, given)), weights, weights + given, given));
        free(weights);
        return (planes){transform(f, pad_middle(f, x, n)).re};
    }
    planes z = transform(f, untangle(f, x, n / 2));
    const MlirValue *sizes = z.re.sizes.items;
    const char *at = "d0, d1, d3";
    kw_generic g = {.inputs = {{z.re, at}, {z.im, at}},
                    .outputs = {{kw_tensor_empty(
                        im, f->real, KW_VALUES(sizes[0], sizes[1], kw_size(im, 2), sizes[2]))}}};
    kw_begin_generic(im, &g);
    MlirValue is_even = kw_compare_to(&im->b, "eq", kw_generic_index(im, 2), 0);
    kw_tensor pairs =
        kw_end_generic(im, &g, KW_VALUES(kw_select(&im->b, is_even, g.in[0], g.in[1])));
    return reshape(f, (planes){pairs}, with_length(f, z, n));
}

/* How many transforms along the last axis are made to lie side by side, to fill the vectors; or 1.
 */
static int64_t count_abreast(MlirValue outer, int64_t n) {
    int64_t count;
    if (!kw_constant_int(outer, &count) || count < WIDE || n > LONGEST_ABREAST)
        return 1;
    return count % (2 * WIDE) == 0 ? 2 * WIDE : count % WIDE == 0 ? WIDE : count;
}

/* Where `is_halved`, the signal of length `n` is real. Otherwise a multiple of WIDE squared fills
 * the vectors by itself. */
static planes transform_axis(const fourier *f, planes x, size_t axis, int64_t n, bool is_halved) {
    kw_importer *im = f->im;
    kw_values sizes = x.re.sizes;
    MlirValue outer = kw_hlo_product(im, sizes, 0, axis),
              inner = kw_hlo_product(im, sizes, axis + 1, sizes.count);
    int64_t abreast =
        kw_size_is(inner, 1) && (is_halved || n % (WIDE * WIDE)) ? count_abreast(outer, n) : 1;
    if (abreast > 1) {
        inner = kw_size(im, abreast);
        x = transpose(
            f, reshape(f, x,
                       KW_VALUES(kw_size_floor_div(im, outer, inner), inner, sizes.items[axis])));
    } else {
        x = reshape(f, x, KW_VALUES(outer, sizes.items[axis], inner));
    }
    x = !is_halved ? transform(f, x) : f->sign < 0 ? from_real(f, x, n) : to_real(f, x, n);
    sizes = kw_hlo_with(im, sizes, axis, x.re.sizes.items[1]);
    return reshape(f, abreast > 1 ? transpose(f, x) : x, sizes);
}

static planes split(const fourier *f, kw_tensor x) {
    kw_importer *im = f->im;
    if (!mlirTypeIsAComplex(x.element))
        return (planes){x};
    kw_generic g = {.inputs = {{x}}};
    for (int part = 0; part < 2; part++)
        g.outputs[part].tensor = kw_tensor_empty(im, f->real, x.sizes);
    kw_begin_generic(im, &g);
    MlirValue re = kw_build_typed(&im->b, "complex.re", f->real, KW_VALUES(*g.in));
    kw_end_generic(im, &g,
                   KW_VALUES(re, kw_build_typed(&im->b, "complex.im", f->real, KW_VALUES(*g.in))));
    return (planes){g.outputs[0].tensor, g.outputs[1].tensor};
}

static kw_tensor join(const fourier *f, planes x, double scale, MlirType element) {
    kw_builder *b = &f->im->b;
    bool is_complex = mlirTypeIsAComplex(element);
    kw_generic g = kw_begin_elementwise(f->im, (kw_tensor[]){x.re, x.im}, 1 + is_complex, element);
    for (int part = 0; scale != 1 && part <= is_complex; part++)
        g.in[part] = KW_OP(b, "arith.mulf", g.in[part], kw_build_float(b, f->real, scale));
    return kw_end_generic(
        f->im, &g,
        KW_VALUES(is_complex ? kw_build_typed(b, "complex.create", element, (kw_values){g.in, 2})
                             : *g.in));
}

typedef struct request {
    kw_tensor input;
    kw_values result_sizes;
    const int64_t *lengths; /* of the last axes */
    size_t count;
    bool is_inverse, is_real; /* the signal is */
    MlirType real;
} request;

static bool read_request(kw_importer *im, request *r) {
    static const char *const kinds[] = {" FFT>", " IFFT>", " RFFT>", " IRFFT>"};
    size_t kind = 0;
    while (kind < KW_COUNT(kinds) && !kw_import_case_is(im, "fft_type", kinds[kind]))
        kind++;
    MlirAttribute lengths = kw_attribute(im->op, "fft_length");
    if (!kw_hlo_expect_counts(im, 1, 1) ||
        !kw_hlo_expect(im, kind < KW_COUNT(kinds),
                       "needs FFT, IFFT, RFFT or IRFFT for 'fft_type'") ||
        !kw_hlo_expect(im, lengths.ptr && mlirAttributeIsADenseI64Array(lengths),
                       "needs an array of i64 for 'fft_length'"))
        return false;
    *r = (request){kw_tensor_operand(im, 0), .count = mlirDenseArrayGetNumElements(lengths),
                   .is_inverse = kind % 2, .is_real = kind / 2};
    r->lengths = kw_hlo_list(im, "fft_length", r->count, 0);
    bool is_complex = mlirTypeIsAComplex(r->input.element);
    r->real = is_complex ? mlirComplexTypeGetElementType(r->input.element) : r->input.element;
    size_t rank = r->input.sizes.count;
    kw_hlo_expect(im, mlirTypeIsAF32(r->real) || mlirTypeIsAF64(r->real), "needs f32 or f64");
    kw_hlo_expect(im, is_complex == (r->is_inverse || !r->is_real),
                  "takes real numbers for RFFT, and complex numbers otherwise");
    if (!kw_hlo_expect(im, r->count >= 1 && r->count <= rank,
                       "has more lengths than axes, or none"))
        return false;

    MlirValue *signal = kw_import_values(im, rank, r->input.sizes);
    for (size_t i = 0; i < r->count; i++) {
        kw_hlo_expect(im, r->lengths[i] >= 0 && r->lengths[i] <= LONGEST,
                      "needs lengths from 0 to 2^28");
        signal[rank - r->count + i] = kw_size(im, r->lengths[i]);
    }
    int64_t n = r->lengths[r->count - 1];
    kw_values spectrum = kw_hlo_with(im, (kw_values){signal, rank}, rank - 1,
                                     kw_size(im, r->is_real && n ? n / 2 + 1 : n));
    kw_values sizes = r->is_inverse ? spectrum : (kw_values){signal, rank};
    r->result_sizes = r->is_inverse ? (kw_values){signal, rank} : spectrum;
    kw_hlo_expect_sizes(im, "the operand", r->input.sizes, sizes);
    if (!im->error)
        r->input = (kw_tensor){
            kw_tensor_cast(im, r->input.value, kw_tensor_type(im, r->input.element, sizes)),
            r->input.element, sizes};
    return !im->error;
}

/* The tables of twiddles are made here, so a short source can ask for much memory. */
static bool has_room_for_tables(kw_importer *im, int64_t n) {
    enum { BYTES_A_POINT = 48, FOR_A_CHIRP = 8 /* times as many */ };
    int64_t greatest = n;
    while (least_factor(greatest) < greatest)
        greatest /= least_factor(greatest);
    size_t bytes = BYTES_A_POINT * KW_MAX(n, FOR_A_CHIRP * greatest);
    void *volatile room = malloc(bytes);
    if (!room && !im->error)
        im->error = kw_error_create_at(KW_ERROR_LIMIT, kw_op_location(im->op),
                                       "the tables for a transform of %" PRId64 " points take %zu "
                                       "MiB, which is more memory than this compile has",
                                       n, bytes >> 20);
    free(room);
    return !im->error;
}

void kw_hlo_fft(kw_importer *im) {
    request r;
    if (!read_request(im, &r))
        return;
    MlirType element = r.is_real && r.is_inverse ? r.real : mlirComplexTypeGet(r.real);
    if (kw_hlo_is_empty(r.result_sizes)) {
        kw_tensor_replace(im, 0, kw_tensor_empty(im, element, r.result_sizes));
        return;
    }
    fourier f = {im, r.real, r.is_inverse ? 1 : -1};
    planes x = split(&f, r.input);
    size_t first = r.input.sizes.count - r.count;
    double scale = 1;
    for (size_t step = 0; step < r.count; step++) {
        size_t i = r.is_inverse ? step : r.count - 1 - step;
        int64_t n = r.lengths[i];
        if (!has_room_for_tables(im, n))
            return;
        x = transform_axis(&f, x, first + i, n, r.is_real && i == r.count - 1);
        scale /= r.is_inverse ? (double)n : 1;
    }
    kw_tensor_replace(im, 0, join(&f, x, scale, element));
}
