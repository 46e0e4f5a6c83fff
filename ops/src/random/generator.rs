//! The counter-based generator Philox4x32-10.

use std::sync::{Mutex, PoisonError};
use tilewright_runtime::{Result, capture::Capture, prelude::*};

/// The seed, and how many calls have drawn since it was set. Each call has a stream of its own.
static GENERATOR: Mutex<[u64; 2]> = Mutex::new([0; 2]);

/// Seeds the process's random numbers. The seed is 0 at first.
///
/// After the same seed, the same calls draw the same values on every device that can bind their tensors whole. They are
/// not the values that PyTorch draws.
pub fn manual_seed(seed: u64) {
    set_random_state([seed, 0]);
}

/// The seed, and how many calls have drawn since it was set.
pub fn random_state() -> [u64; 2] {
    *GENERATOR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes the draws that follow those that followed when [`random_state`] gave this.
pub fn set_random_state(state: [u64; 2]) {
    *GENERATOR.lock().unwrap_or_else(PoisonError::into_inner) = state;
}

fn next_stream() -> Result<[u64; 2]> {
    Capture::refuse("a random draw")?;
    let mut generator = GENERATOR.lock().unwrap_or_else(PoisonError::into_inner);
    let [seed, stream] = *generator;
    generator[1] = stream.wrapping_add(1);
    Ok([seed, stream])
}

/// The words of the seed and of the stream for one call. A `generator` is a seed for that call alone.
pub(super) fn stream_state(generator: Option<i64>) -> Result<[u32; 4]> {
    let [seed, stream] = generator.map_or_else(next_stream, |seed| Ok([seed as u64, 0]))?;
    Ok([seed, seed >> 32, stream, stream >> 32].map(|word| word as u32))
}

/// The high and the low word of a product.
#[device]
fn wide_product(a: u32, b: u32) -> [u32; 2] {
    let product = a as u64 * b as u64;
    [(product >> 32) as u32, product as u32]
}

/// Four random words for each counter and key.
#[device]
pub(super) fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let mut words = counter;
    #[unroll]
    for round in 0..10_u32 {
        let [first_high, first_low] = wide_product(0xd251_1f53, words[0]);
        let [third_high, third_low] = wide_product(0xcd9e_8d57, words[2]);
        let keys = [key[0] + round * 0x9e37_79b9, key[1] + round * 0xbb67_ae85];
        words = [third_high ^ words[1] ^ keys[0], third_low, first_high ^ words[3] ^ keys[1], first_low];
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use tilewright_runtime::{Backend, Result};

    #[kernel(workgroup_size = 1)]
    fn one_block(out: &mut View<u32>, word: u32) {
        out.store(0, Vector::from(philox([word; 4], [word; 2])));
    }

    #[test]
    fn philox_gives_its_published_values() -> Result<()> {
        let out = Tensor::empty(&Device::new()?, &[4], DType::U32)?;
        one_block::launch(Grid::covering(1), &out, 0)?;
        assert_eq!(out.to_vec::<u32>()?, [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        one_block::launch(Grid::covering(1), &out, u32::MAX)?;
        assert_eq!(out.to_vec::<u32>()?, [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
        Ok(())
    }

    #[test]
    fn draws_have_the_right_mean_and_follow_the_seed() -> Result<()> {
        let out = Tensor::empty(&Device::new()?, &[101, 99], DType::Bool)?;
        let draw = || crate::bernoulli_with_(&out, 0.3, None)?.to_vec::<bool>();
        manual_seed(7);
        let (first, second) = (draw()?, draw()?);
        manual_seed(7);
        assert_eq!(draw()?, first);
        manual_seed(8);
        assert_ne!(draw()?, first);

        // Within four standard deviations: the mean, and the independence of calls and of neighbours.
        let share = |a: &[bool], b: &[bool]| a.iter().zip(b).filter(|(a, b)| **a && **b).count() as f64 / 9999.0;
        assert!((share(&first, &first) - 0.3).abs() < 0.019);
        for other in [&second, &first[1..], &first[4..], &first[8..]] {
            assert!((share(&first, other) - 0.09).abs() < 0.014);
        }
        Ok(())
    }

    #[test]
    fn each_part_of_a_split_draw_has_its_own_numbers() -> Result<()> {
        let device = Device::open_with_target(Backend::Check, false, |target| target.max_binding_bytes = 256)?;
        let out = Tensor::empty(&device, &[200], DType::I64)?;
        let draws = crate::random_with_(&out, None, Some(1))?.to_vec::<i64>()?;
        assert_eq!(std::collections::BTreeSet::from_iter(draws).len(), 200);
        Ok(())
    }
}
