use super::*;
pub fn dispatch(_: &Setup, _: arguments::Daemon) -> Result<i32> {
    crate::bail!("not available")
}
pub fn events(_: &Setup) -> Result<i32> {
    crate::bail!("not available")
}
pub fn submit(_: &Setup, _: present::Screen, _: crate::function::Call) -> Result<i32> {
    crate::bail!("not available")
}
