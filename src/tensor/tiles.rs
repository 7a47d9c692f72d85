//! Transposes a matrix in tiles that keep both its sides in cache.

/// How many rows of the target are made together. The source's cache lines then get used whole.
pub const BAND: usize = 64;

/// The side of a tile, in elements.
const TILE: usize = 16;

/// `target[row * target_stride + column] = source[column * source_stride + row]`
pub fn transpose<const WIDTH: usize>(
    source: &[[u8; WIDTH]],
    source_stride: usize,
    target: &mut [[u8; WIDTH]],
    target_stride: usize,
    [rows, columns]: [usize; 2],
) {
    for band in (0..rows).step_by(BAND) {
        for column in (0..columns).step_by(TILE) {
            for row in (band..rows.min(band + BAND)).step_by(4) {
                let (source, target) = (
                    &source[column * source_stride + row..],
                    &mut target[row * target_stride + column..],
                );
                let size = [4.min(rows - row), TILE.min(columns - column)];
                if WIDTH == 4 && size == [4, TILE] && cfg!(target_arch = "x86_64") {
                    #[cfg(target_arch = "x86_64")]
                    four_rows_of_words(
                        source.as_flattened(),
                        4 * source_stride,
                        target.as_flattened_mut(),
                        4 * target_stride,
                    );
                } else {
                    one_by_one(source, source_stride, target, target_stride, size);
                }
            }
        }
    }
}

fn one_by_one<T: Copy>(
    source: &[T],
    source_stride: usize,
    target: &mut [T],
    target_stride: usize,
    [rows, columns]: [usize; 2],
) {
    for row in 0..rows {
        let cells = target[row * target_stride..][..columns].iter_mut();
        cells.enumerate().for_each(|(column, cell)| *cell = source[column * source_stride + row]);
    }
}

/// Strides are in bytes.
#[cfg(target_arch = "x86_64")]
#[inline]
fn four_rows_of_words(
    source: &[u8],
    source_stride: usize,
    target: &mut [u8],
    target_stride: usize,
) {
    use std::arch::x86_64::{__m128, _MM_TRANSPOSE4_PS};

    for column in (0..TILE).step_by(4) {
        let load = |index: usize| {
            bytemuck::pod_read_unaligned::<__m128>(
                &source[(column + index) * source_stride..][..16],
            )
        };
        let (mut a, mut b, mut c, mut d) = (load(0), load(1), load(2), load(3));
        // SAFETY: every x86-64 processor has SSE.
        unsafe { _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
        for (row, words) in [a, b, c, d].iter().enumerate() {
            target[row * target_stride + 4 * column..][..16]
                .copy_from_slice(bytemuck::bytes_of(words));
        }
    }
}
