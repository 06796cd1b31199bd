use super::*;
pub fn dispatch(_: &Setup, _: arguments::Jobs) -> Result<i32> {
    crate::bail!("not available")
}
