//! The one function of glibc's `libm` that this program uses, for Jinja's `**` on floats.
//!
//! Defined here, it keeps that library from being loaded with every process, and from being needed at all: a host may
//! have only the libraries of its sshd.
#![allow(unsafe_code)]

use std::sync::LazyLock;

type Power = unsafe extern "C" fn(f64, f64) -> f64;

static OF_LIBM: LazyLock<Option<Power>> = LazyLock::new(|| {
    // SAFETY: both names end in a zero, the library is never closed, and a symbol `pow` is null or has this type.
    unsafe {
        let library = libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL);
        let symbol = (!library.is_null()).then(|| libc::dlsym(library, c"pow".as_ptr()))?;
        std::mem::transmute::<*mut libc::c_void, Option<Power>>(symbol)
    }
});

/// Without the library, a power that is neither whole nor a square root is NaN, which a template has as an error.
// SAFETY: it has the signature and the meaning that callers of `pow` expect.
#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    match *OF_LIBM {
        // SAFETY: `pow` takes any two numbers.
        Some(of_libm) => unsafe { of_libm(base, exponent) },
        None if exponent == f64::from(exponent as i32) => base.powi(exponent as i32),
        None if exponent == 0.5 => base.sqrt(),
        None => f64::NAN,
    }
}
