//! Ertl's estimator ("New cardinality estimation algorithms for HyperLogLog sketches", 2017), which Redis uses.

use crate::REGISTERS;
use crate::register::MAX_RANK;

/// The estimate for registers with these ranks. Registers that are left out are zero.
pub(crate) fn of(ranks: impl Iterator<Item = u8>) -> u64 {
    let mut histogram = [0u32; 64];
    for rank in ranks {
        histogram[usize::from(rank % 64)] += 1;
    }
    let set: u32 = histogram[1..].iter().sum();
    if set == 0 {
        return 0;
    }

    let registers = REGISTERS as f64;
    let top = usize::from(MAX_RANK);
    let saturated = registers * tau(1.0 - f64::from(histogram[top]) / registers);
    let middle = histogram[1..top].iter().rev().fold(saturated, |sum, &count| (sum + f64::from(count)) * 0.5);
    let zeros = registers * sigma(1.0 - f64::from(set) / registers);
    let alpha = 0.5 / std::f64::consts::LN_2;
    (alpha * registers * registers / (middle + zeros)).round() as u64
}

/// x + Σ 2^(k-1) x^(2^k), for the share of registers that are zero.
fn sigma(x: f64) -> f64 {
    let (mut sum, mut power, mut weight) = (x, x, 1.0);
    loop {
        power *= power;
        let next = sum + power * weight;
        if next == sum {
            return sum;
        }
        (sum, weight) = (next, weight * 2.0);
    }
}

/// (1 - x - Σ 2^-k (1 - x^(2^-k))²) / 3, for the share of registers that are not saturated.
fn tau(x: f64) -> f64 {
    if x == 0.0 {
        return 0.0;
    }
    let (mut sum, mut root, mut weight) = (1.0 - x, x, 0.5);
    loop {
        root = root.sqrt();
        let next = sum - (1.0 - root).powi(2) * weight;
        if next == sum {
            return sum / 3.0;
        }
        (sum, weight) = (next, weight * 0.5);
    }
}
