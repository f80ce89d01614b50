"""Products of matrices and vectors, and statistics."""

from bench.polybench.twins import Array, Index, Twins


def gemm(t: Twins) -> None:
    ni, nj, nk = t.sizes(600, 660, 720)
    alpha, beta = t.scalar(1.5), t.scalar(1.2)
    c, a, b = t.array(ni, nj), t.array(ni, nk), t.array(nk, nj)
    for i in t.loop(ni):
        for j in t.loop(nj):
            c[i, j] *= beta
        for k in t.loop(nk):
            for j in t.loop(nj):
                c[i, j] += alpha * a[i, k] * b[k, j]


def gemver(t: Twins) -> None:
    (n,) = t.sizes(2000)
    alpha, beta, a = t.scalar(1.5), t.scalar(1.2), t.array(n, n)
    u1, v1, u2, v2, w, x, y, z = (t.array(n) for _ in range(8))
    for i in t.loop(n):
        for j in t.loop(n):
            a[i, j] = a[i, j] + u1[i] * v1[j] + u2[i] * v2[j]
    for i in t.loop(n):
        for j in t.loop(n):
            x[i] += beta * a[j, i] * y[j]
    for i in t.loop(n):
        x[i] += z[i]
    for i in t.loop(n):
        for j in t.loop(n):
            w[i] += alpha * a[i, j] * x[j]


def gesummv(t: Twins) -> None:
    (n,) = t.sizes(1300)
    alpha, beta, a, b = t.scalar(1.5), t.scalar(1.2), t.array(n, n), t.array(n, n)
    first, x, y = t.array(n), t.array(n), t.array(n)
    for i in t.loop(n):
        first[i] = y[i] = 0
        for j in t.loop(n):
            first[i] = a[i, j] * x[j] + first[i]
            y[i] = b[i, j] * x[j] + y[i]
        y[i] = alpha * first[i] + beta * y[i]


def symm(t: Twins) -> None:
    m, n = t.sizes(400, 480)
    alpha, beta = t.scalar(1.5), t.scalar(1.2)
    c, a, b = t.array(m, n), t.array(m, m), t.array(m, n)
    for i in t.loop(m):
        for j in t.loop(n):
            below = t.variable(0)
            for k in t.loop(i, carry=[below]):
                c[k, j] += alpha * b[i, j] * a[i, k]
                below.value += b[k, j] * a[i, k]
            c[i, j] = beta * c[i, j] + alpha * b[i, j] * a[i, i] + alpha * below.value


def syr2k(t: Twins) -> None:
    n, m = t.sizes(480, 400)
    alpha, beta = t.scalar(1.5), t.scalar(1.2)
    c, a, b = t.array(n, n), t.array(n, m), t.array(n, m)
    for i in t.loop(n):
        for j in t.loop(i + 1):
            c[i, j] *= beta
        for k in t.loop(m):
            for j in t.loop(i + 1):
                c[i, j] += a[j, k] * alpha * b[i, k] + b[j, k] * alpha * a[i, k]


def syrk(t: Twins) -> None:
    n, m = t.sizes(600, 500)
    alpha, beta, c, a = t.scalar(1.5), t.scalar(1.2), t.array(n, n), t.array(n, m)
    for i in t.loop(n):
        for j in t.loop(i + 1):
            c[i, j] *= beta
        for k in t.loop(m):
            for j in t.loop(i + 1):
                c[i, j] += alpha * a[i, k] * a[j, k]


def trmm(t: Twins) -> None:
    m, n = t.sizes(500, 600)
    alpha, a, b = t.scalar(1.5), t.array(m, m), t.array(m, n)
    for i in t.loop(m):
        for j in t.loop(n):
            for k in t.loop(i + 1, m):
                b[i, j] += a[k, i] * b[k, j]
            b[i, j] = alpha * b[i, j]


def two_mm(t: Twins) -> None:
    ni, nj, nk, nl = t.sizes(320, 360, 440, 480)
    alpha, beta, ab = t.scalar(1.5), t.scalar(1.2), t.array(ni, nj)
    a, b, c, d = t.array(ni, nk), t.array(nk, nj), t.array(nj, nl), t.array(ni, nl)
    for i in t.loop(ni):
        for j in t.loop(nj):
            ab[i, j] = 0
            for k in t.loop(nk):
                ab[i, j] += alpha * a[i, k] * b[k, j]
    for i in t.loop(ni):
        for j in t.loop(nl):
            d[i, j] *= beta
            for k in t.loop(nj):
                d[i, j] += ab[i, k] * c[k, j]


def product(t: Twins, a: Array, b: Array, rows: Index, depth: Index, columns: Index) -> Array:
    c = t.array(rows, columns)
    for i in t.loop(rows):
        for j in t.loop(columns):
            c[i, j] = 0
            for k in t.loop(depth):
                c[i, j] += a[i, k] * b[k, j]
    return c


def three_mm(t: Twins) -> None:
    ni, nj, nk, nl, nm = t.sizes(280, 315, 350, 385, 420)
    ab = product(t, t.array(ni, nk), t.array(nk, nj), ni, nk, nj)
    cd = product(t, t.array(nj, nm), t.array(nm, nl), nj, nm, nl)
    product(t, ab, cd, ni, nj, nl)


def atax(t: Twins) -> None:
    m, n = t.sizes(1900, 2100)
    a, x, y, ax = t.array(m, n), t.array(n), t.array(n), t.array(m)
    for j in t.loop(n):
        y[j] = 0
    for i in t.loop(m):
        ax[i] = 0
        for j in t.loop(n):
            ax[i] += a[i, j] * x[j]
        for j in t.loop(n):
            y[j] += a[i, j] * ax[i]


def bicg(t: Twins) -> None:
    m, n = t.sizes(1900, 2100)
    a, s, q, p, r = t.array(n, m), t.array(m), t.array(n), t.array(m), t.array(n)
    for j in t.loop(m):
        s[j] = 0
    for i in t.loop(n):
        q[i] = 0
        for j in t.loop(m):
            s[j] += r[i] * a[i, j]
            q[i] += a[i, j] * p[j]


def doitgen(t: Twins) -> None:
    nr, nq, n = t.sizes(75, 70, 120)
    a, basis, row = t.array(nr, nq, n), t.array(n, n), t.array(n)
    for r in t.loop(nr):
        for q in t.loop(nq):
            for p in t.loop(n):
                row[p] = 0
                for s in t.loop(n):
                    row[p] += a[r, q, s] * basis[s, p]
            for p in t.loop(n):
                a[r, q, p] = row[p]


def mvt(t: Twins) -> None:
    (n,) = t.sizes(2000)
    x1, x2, y1, y2, a = t.array(n), t.array(n), t.array(n), t.array(n), t.array(n, n)
    for i in t.loop(n):
        for j in t.loop(n):
            x1[i] += a[i, j] * y1[j]
    for i in t.loop(n):
        for j in t.loop(n):
            x2[i] += a[j, i] * y2[j]


def correlation(t: Twins) -> None:
    m, n = t.sizes(480, 560)
    samples, data, result = t.scalar(560), t.array(n, m), t.array(m, m)
    mean, spread = t.array(m), t.array(m)
    for j in t.loop(m):
        mean[j] = 0
        for i in t.loop(n):
            mean[j] += data[i, j]
        mean[j] /= samples
    for j in t.loop(m):
        spread[j] = 0
        for i in t.loop(n):
            spread[j] += (data[i, j] - mean[j]) * (data[i, j] - mean[j])
        spread[j] = t.sqrt(spread[j] / samples)
        spread[j] = t.choose(spread[j], "<=", 0.1, 1, spread[j])
    for i in t.loop(n):
        for j in t.loop(m):
            data[i, j] -= mean[j]
            data[i, j] /= t.sqrt(samples) * spread[j]
    for i in t.loop(m - 1):
        result[i, i] = 1
        for j in t.loop(i + 1, m):
            result[i, j] = 0
            for k in t.loop(n):
                result[i, j] += data[k, i] * data[k, j]
            result[j, i] = result[i, j]
    result[m - 1, m - 1] = 1


def covariance(t: Twins) -> None:
    m, n = t.sizes(480, 560)
    samples, data, result, mean = t.scalar(560), t.array(n, m), t.array(m, m), t.array(m)
    for j in t.loop(m):
        mean[j] = 0
        for i in t.loop(n):
            mean[j] += data[i, j]
        mean[j] /= samples
    for i in t.loop(n):
        for j in t.loop(m):
            data[i, j] -= mean[j]
    for i in t.loop(m):
        for j in t.loop(i, m):
            result[i, j] = 0
            for k in t.loop(n):
                result[i, j] += data[k, i] * data[k, j]
            result[i, j] /= samples - 1
            result[j, i] = result[i, j]
