// All twins, for the ELEMENT_BYTES and VECTOR_BYTES that the including file defines.
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#if VECTOR_BYTES > 16
#include <immintrin.h>
#endif

#include "table.h"

// cgo passes neither of these as a flag. GCC 12's vectoriser fuses complex products even where it may not contract.
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#if VECTOR_BYTES == 64
#pragma clang attribute push(__attribute__((target("avx512f,avx2,fma"))), apply_to = function)
#elif VECTOR_BYTES == 32
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#endif
#else
#pragma GCC optimize("fp-contract=off", "no-tree-vectorize", "no-tree-slp-vectorize")
#if VECTOR_BYTES == 64
#pragma GCC target("avx512f,avx2,fma")
#elif VECTOR_BYTES == 32
#pragma GCC target("avx2,fma")
#endif
#endif

#include "prelude.h"

#include "band_combine.h"
#include "band_product.h"
#include "copy.h"
#include "kronecker.h"
#include "pencil.h"
#include "pencil_fourier.h"
#include "sparse.h"
#if !COMPLEX
#include "convert.h"
#include "points.h"
#endif
#if ELEMENT_BYTES == 8
#include "particles.h"
#include "splines.h"
#endif

#if defined(__clang__) && VECTOR_BYTES > 16
#pragma clang attribute pop
#endif

#define PASTED(element, vector) halogo_twins_##element##_##vector
#define TABLE(element, vector) PASTED(element, vector)
#define ENTRY(name) {#name, name}

const struct twin TABLE(ELEMENT_BYTES, VECTOR_BYTES)[] = {
    ENTRY(band_combine),     ENTRY(band_product),
    ENTRY(copy_box),         ENTRY(copy_boxes),
    ENTRY(kronecker_across), ENTRY(kronecker_along), ENTRY(kronecker_both),
    ENTRY(pencil_move),      ENTRY(pencil_banded),   ENTRY(pencil_banded_long),
    ENTRY(pencil_dense),     ENTRY(pencil_fourier),
    ENTRY(sparse_gather),    ENTRY(sparse_multiply),
#if !COMPLEX
    ENTRY(convert_plain),    ENTRY(convert_scaled),
    ENTRY(inject),           ENTRY(inject_row),       ENTRY(sample),
#endif
#if ELEMENT_BYTES == 8
    ENTRY(spline_sweep),
    ENTRY(particle_keys),    ENTRY(particle_bounds), ENTRY(particle_move), ENTRY(particle_deposit),
#endif
    {0, 0},
};
