//! The error of a call that consumes a value.

use super::{Error, Result};
use std::fmt;

/// An [`Error`] together with the value that the failed call was given. `?` keeps only the error.
///
/// A call that consumes an owner returns this, so that you can remove the cause and try again.
///
/// ```
/// use cudamem::{Driver, ErrorKind};
///
/// let context = Driver::from_env()?.device(0)?.create_context()?;
/// let stream = context.stream()?;
/// let rejected = context.release().unwrap_err();
/// assert_eq!(rejected.error().kind(), ErrorKind::InUse);
/// drop(stream);
/// rejected.into_inner().release()?;
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Rejected<T> {
    value: T,
    error: Error,
}

impl<T> Rejected<T> {
    /// Pairs a value with the reason why it is given back.
    pub fn new(value: T, error: Error) -> Self {
        Self { value, error }
    }

    /// Why the call failed.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// Takes the value back.
    pub fn into_inner(self) -> T {
        self.value
    }

    /// Takes the value and the error.
    pub fn into_parts(self) -> (T, Error) {
        (self.value, self.error)
    }
}

/// Runs the body of a consuming call: drops `value` if it succeeds and gives it back if not.
pub(crate) fn attempt<T, R>(
    mut value: T,
    body: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R, Rejected<T>> {
    body(&mut value).map_err(|error| Rejected::new(value, error))
}

impl<T> From<Rejected<T>> for Error {
    fn from(rejected: Rejected<T>) -> Self {
        rejected.error
    }
}

impl<T> fmt::Debug for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<T> fmt::Display for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> std::error::Error for Rejected<T> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}
