//! Any other C library.

pub fn share_one_heap() {}

pub fn expect_growth(_bytes: usize) {}

pub fn give_back() {}
