"""The Fourier transform."""

from calls import aten, c32, c64, case, randn

for length in (1, 2, 7, 12, 13, 16, 17, 90, 194, 512):
    case("_fft_c2c", randn(length, dtype=c64), [0], length % 3, length % 2 == 0)
case("_fft_c2c", randn(2, 19, 3, dtype=c64), [1], 1, True)
case("_fft_c2c", randn(6, 2, 20, dtype=c64).permute(2, 1, 0), [2, 0], 2, False)
case("_fft_c2c", randn(1, 24, 17, dtype=c32), [1, 2], 0, True).reference(
    lambda x, *rest: aten._fft_c2c(x.to(c64), *rest).to(x.dtype)
)
case("_fft_c2c", randn(3, 2, dtype=c64), [], 0, True)
case("_fft_c2c", randn(4), [0], 0, True).fails("input")

# Real signals.
for length in (1, 6, 7):
    case("_fft_r2c", randn(3, length), [0, 1], 1, True).own_precision()
    case("_fft_c2r", aten._fft_r2c(randn(length, 3), [1, 0], 0, True), [1, 0], 2, length)
case("_fft_r2c", randn(5, 2), [0], 0, False).own_precision()
