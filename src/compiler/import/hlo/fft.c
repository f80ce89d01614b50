/* Fourier transforms of any length, in O(n log n), as linalg on the real and imaginary parts. So
 * they are vectorized, threaded and offloaded like any other linalg.
 *
 * A transform runs along the middle of [outer, n, inner], and vectors run along `inner`. With
 * n = r * m, it is one of length r, a twiddle, and one of length m whose `inner` is r times as long
 * (Stockham's order, which needs no bit reversal). A large prime becomes a convolution, after
 * Bluestein. */
#include "compiler/import/hlo/hlo.h"

#include <math.h>

enum {
    RADIX = 8,           /* the most that smaller factors are joined into */
    LARGEST_PRIME = 127, /* that is transformed by its matrix */
    WIDE = 16,           /* an `inner` that fills the vectors */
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
    MlirValue zero = kw_size(f->im, 0);
    kw_tensor_box box = {KW_VALUES(zero, zero, zero),
                         kw_hlo_with(f->im, x.re.sizes, 1, kw_size(f->im, length))};
    x.re = kw_tensor_slice(f->im, x.re, box);
    x.im = kw_tensor_slice(f->im, x.im, box);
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
    MlirValue zero = kw_size(im, 0), one = kw_size(im, 1), size = kw_size(im, length);
    planes chirp = constant(f, KW_VALUES(kw_size(im, n)), re, imaginary, n),
           filter = constant(f, KW_VALUES(one, size, one), filter_re, filter_im, length);
    free(re);

    MlirValue padding[] = {zero, zero, zero, kw_size(im, length - n), zero, zero};
    x = scale_middle(f, x, chirp);
    x.re = kw_tensor_pad(im, x.re, padding, kw_zeros(&im->b, f->real));
    x.im = kw_tensor_pad(im, x.im, padding, kw_zeros(&im->b, f->real));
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
    product twiddle = {.table = powers(f, m, r, n), .table_at = "d1, d2"};
    if (inner >= WIDE && is_by_matrix(r)) {
        product stage = {"ppppr", reshape(f, x, before), "d0, d4, d1, d3", powers(f, r, r, r),
                         "d4, d2"};
        twiddle.x = multiply(f, stage, after);
    } else {
        x = transform(f, reshape(f, x, KW_VALUES(outer, r_size, kw_size(im, m * inner))));
        twiddle.x = reshape(f, x, before);
        twiddle.x_at = "d0, d2, d1, d3";
    }
    x = reshape(f, multiply(f, twiddle, after), KW_VALUES(outer, m_size, kw_size(im, r * inner)));
    return reshape(f, transform(f, x), sizes);
}

/* The first `kept` frequencies along one axis. */
static planes transform_axis(const fourier *f, planes x, size_t axis, int64_t kept) {
    kw_values sizes = x.re.sizes;
    MlirValue outer = kw_hlo_product(f->im, sizes, 0, axis),
              inner = kw_hlo_product(f->im, sizes, axis + 1, sizes.count);
    x = transform(f, reshape(f, x, KW_VALUES(outer, sizes.items[axis], inner)));
    if (kept < size_of(x, 1))
        x = slice_middle(f, x, kept);
    return reshape(f, x, kw_hlo_with(f->im, sizes, axis, kw_size(f->im, kept)));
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

/* A real signal's upper frequencies are the conjugates of its lower. Only the real part of the
 * outcome is wanted, and to that both contribute alike: so the lower count twice, and the upper are
 * zero. */
static planes complete_spectrum(const fourier *f, planes x, int64_t n) {
    kw_importer *im = f->im;
    size_t rank = x.re.sizes.count, half = n / 2 + 1;
    double *weights = kw_alloc(2 * half, sizeof *weights);
    for (size_t k = 0; k < half; k++)
        weights[k] = k == 0 || 2 * k == (size_t)n ? 1 : 2;
    planes table = constant(f, KW_VALUES(kw_size(im, half)), weights, weights + half, half);
    free(weights);
    const char *last = kw_arena_format(&im->unit->arena, "d%zu", rank - 1);
    x = multiply(f, (product){NULL, x, NULL, table, last}, x.re.sizes);

    MlirValue *padding = kw_import_values(im, 2 * rank, (kw_values){0});
    for (size_t i = 0; i < 2 * rank; i++)
        padding[i] = kw_size(im, i + 1 < 2 * rank ? 0 : n - (int64_t)half);
    x.re = kw_tensor_pad(im, x.re, padding, kw_zeros(&im->b, f->real));
    x.im = kw_tensor_pad(im, x.im, padding, kw_zeros(&im->b, f->real));
    return x;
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
        bool is_halved = r.is_real && i == r.count - 1;
        if (is_halved && r.is_inverse)
            x = complete_spectrum(&f, x, n);
        x = transform_axis(&f, x, first + i, is_halved && !r.is_inverse ? n / 2 + 1 : n);
        scale /= r.is_inverse ? (double)n : 1;
    }
    kw_tensor_replace(im, 0, join(&f, x, scale, element));
}
