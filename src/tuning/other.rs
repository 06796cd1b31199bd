//! Any other C library.

pub fn share_one_heap() {}

pub fn expect_growth(_bytes: usize) {}

pub fn power(base: f64, exponent: f64) -> f64 {
    base.powf(exponent)
}
