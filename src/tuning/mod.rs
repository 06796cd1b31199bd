//! What makes starting and growing cheaper with the GNU C library. With any other, all is left as it is.

#[cfg_attr(all(target_os = "linux", target_env = "gnu"), path = "glibc.rs")]
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), path = "other.rs")]
mod os;

pub use os::{expect_growth, give_back, power, share_one_heap};

#[cfg(test)]
mod tests {
    #[test]
    fn powers_are_pythons_to_the_last_digit() {
        let power = |base, exponent| super::power(base, exponent).unwrap();
        assert_eq!(power(2.0, 0.5), std::f64::consts::SQRT_2);
        assert_eq!(power(1.1, 30.0), 17.44940226888645);
        assert!(power(-8.0, 0.5).is_nan());
    }
}
