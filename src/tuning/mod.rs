//! What makes starting and growing cheaper with the GNU C library. With any other, all is left as it is.

#[cfg_attr(all(target_os = "linux", target_env = "gnu"), path = "glibc.rs")]
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), path = "other.rs")]
mod os;

pub use os::{expect_growth, give_back, power, share_one_heap};

#[cfg(test)]
mod tests {
    #[test]
    fn powers_are_pythons() {
        let power = |base, exponent| super::power(base, exponent).unwrap();
        assert_eq!(power(2.0, 0.5), std::f64::consts::SQRT_2);
        // The last bit is the C library's, and MinGW's rounds it the other way.
        let slack = if cfg!(windows) { 1 } else { 0 };
        assert!(power(1.1, 30.0).to_bits().abs_diff(17.44940226888645_f64.to_bits()) <= slack);
        assert!(power(-8.0, 0.5).is_nan());
    }
}
