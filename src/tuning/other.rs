//! Any other C library.

pub fn share_one_heap() {}

pub fn expect_growth(_bytes: usize) {}

pub fn give_back() {}

pub fn power(base: f64, exponent: f64) -> crate::error::Result<f64> {
    Ok(base.powf(exponent))
}
