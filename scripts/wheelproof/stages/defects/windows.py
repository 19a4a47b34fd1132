"""Defects in slices, gathers, convolutions and reductions over windows."""

from typing import Any

from ..check import Check
from ..libs import jax, jnp, np
from ..reference import whole
from ..registry import defect


@defect("https://github.com/openxla/xla/issues/49121")
def nested_slices(check: Check) -> None:
    """A dynamic slice of a dynamic slice reads the wrong window when a start must be clamped."""
    line = whole(20)

    def slice_twice(line: Any, first: Any, second: Any) -> Any:
        window = jax.lax.dynamic_slice_in_dim(line, first, 8)
        return jax.lax.dynamic_slice_in_dim(window, second, 3)

    got = check.run(slice_twice, line, np.int32(2), np.int32(11))
    check.equal("the slice", got, line[2:10][-3:])


@defect("https://github.com/openxla/xla/issues/49176")
def shift_then_reshape(check: Check) -> None:
    """Shifting an array's rows down and then reshaping it repeats rows that were overwritten."""
    grid = whole(12, 16).astype(np.int32)

    def shift(grid: Any) -> Any:
        doubled = grid * 2
        return jax.lax.dynamic_update_slice(doubled, doubled[:-1], (1, 0)).reshape(1, 12, 16)

    want = 2 * np.concatenate([grid[:1], grid[:-1]])
    check.equal("the rows", check.run(shift, grid), want[None])


@defect("https://github.com/jax-ml/jax/issues/33479")
def constant_gather(check: Check) -> None:
    """Columns that are gathered from a constant while compiling come out in the wrong order."""
    table = whole(3, 7).astype(np.int32)
    got = check.run(lambda: jnp.asarray(table)[:, jnp.arange(7)] + 5)
    check.equal("the columns", got, table + 5)


@defect("https://github.com/openxla/xla/issues/48714")
def dilated_window(check: Check) -> None:
    """`reduce_window` on a large array ignores base dilation along an axis whose window is 1."""
    image = whole(96, 100)

    def pool(image: Any) -> Any:
        return jax.lax.reduce_window(
            image, -np.inf, jax.lax.max, (3, 1), (3, 1), "VALID", base_dilation=(1, 2)
        )

    want = np.full((32, 199), -np.inf, np.float32)
    want[:, ::2] = image.reshape(32, 3, 100).max(1)
    # The holes are infinite, and a comparison takes only finite numbers.
    got = check.run(pool, image)
    check.equal("the maxima", np.maximum(got, -2000), np.maximum(want, -2000))


@defect("https://github.com/openxla/xla/issues/48713", is_library_work=True)
def cropping_convolution(check: Check) -> None:
    """A convolution that crops one side and pads the other reads other memory as its padding."""
    image, kernel = whole(1, 9, 7, 8, most=7), whole(1, 1, 8, 8, seed=1, most=7)

    def convolve(image: Any, kernel: Any) -> Any:
        return jax.lax.conv_general_dilated(
            image, kernel, (1, 1), [(0, 0), (-4, 2)], dimension_numbers=("NHWC", "HWIO", "NHWC")
        )

    want = np.pad(image[:, :, 4:], [(0, 0), (0, 0), (0, 2), (0, 0)]) @ kernel[0, 0]
    check.close("the convolution", check.run(convolve, image, kernel), want, 0.01)


@defect("https://github.com/openxla/xla/issues/48715")
def crop_then_window(check: Check) -> None:
    """Elements that `lax.pad` has cropped come back as the padding of a `reduce_window`."""
    row = whole(1, 9).astype(np.int32)

    def moving_sum(row: Any) -> Any:
        # Interior padding does nothing to a single row, but it keeps the crop from being a slice.
        cropped = jax.lax.pad(row, np.int32(0), [(0, 0, 2), (-2, 0, 0)])
        return jax.lax.reduce_window(
            cropped, np.int32(0), jax.lax.add, (1, 3), (1, 1), [(0, 0), (2, 0)]
        )

    padded = np.pad(row[:, 2:], [(0, 0), (2, 0)])
    want = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    check.equal("the sums", check.run(moving_sum, row), want)


@defect("https://github.com/openxla/xla/issues/48719")
def cropping_window(check: Check) -> None:
    """Compiling a `reduce_window` of single elements with negative padding kills the process."""
    image = whole(6, 10)

    def crop(image: Any) -> Any:
        return jax.lax.reduce_window(image, 0.0, jax.lax.add, (1, 1), (1, 1), [(0, 0), (0, -3)])

    check.equal("the cropped array", check.run(crop, image), image[:, :-3])


@defect(None)
def window_over_padding(check: Check) -> None:
    """A `reduce_window` whose windows lie wholly in the padding kills the process."""
    image = whole(1, 2, 2044, 9)

    def pool(image: Any) -> Any:
        window, padding = (3, 1, 1, 1), [(3, 0), (0, 0), (0, 0), (0, 3)]
        return jax.lax.reduce_window(image, -np.inf, jax.lax.max, window, window, padding)

    # A comparison takes only finite numbers, and every element of the image is above -2000.
    got = np.maximum(check.run(pool, image), -2000)
    check.equal("the maxima", got, np.full((1, 2, 2044, 12), -2000))
