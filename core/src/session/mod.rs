//! Sessions.
/// Dials.
pub struct Dialler;
impl Dialler {
    pub(crate) fn connect_once(self) -> crate::Resolver {
        crate::Resolver::from_fn(|_| async { anyhow::bail!("there are no sessions yet") })
    }
}
