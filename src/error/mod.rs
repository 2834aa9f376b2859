//! What can go wrong, and what to do about it.

mod kind;
mod rejected;
mod status;

pub use kind::ErrorKind;
pub use rejected::Rejected;
pub(crate) use rejected::attempt;

use std::{fmt, sync::Arc};

/// The result of a call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Source = Arc<dyn std::error::Error + Send + Sync>;

/// A failure, with its cause and what to do about it. Match on [`kind`](Self::kind).
///
/// The message is advice for people, and its words may change. [`ErrorKind`] lists the failures that any call
/// can have. A drop cannot return an error, so it writes it to the `log` crate; to get the error, call the
/// owner's `free`, `destroy` or `release` instead.
///
/// ```
/// use cudamem::{Driver, ErrorKind};
///
/// let error = Driver::from_env()?.device(1000).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::NoDevice);
/// let error = error.context("choosing a GPU");
/// assert!(error.to_string().starts_with("choosing a GPU: there is no device 1000"));
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    kind: ErrorKind,
    message: String,
    call: Option<&'static str>,
    status: Option<i32>,
    #[source]
    source: Option<Source>,
}

impl Error {
    /// A file could not be read or written, as `verb` says.
    pub(crate) fn of_file(verb: &str, path: &std::path::Path, cause: std::io::Error) -> Self {
        let message = format!("cannot {verb} {}: {cause}", path.display());
        Self::new(ErrorKind::Io, message).with_source(cause)
    }

    /// Makes an error, for allocators and other code built on this crate.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details {
            kind,
            message: message.to_string(),
            call: None,
            status: None,
            source: None,
        }))
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The driver's `CUresult`, if the driver reported the failure.
    pub fn status(&self) -> Option<i32> {
        self.0.status
    }

    /// The name of the driver function that failed or is missing, if any.
    pub fn call(&self) -> Option<&'static str> {
        self.0.call
    }

    /// Puts what was being attempted in front of the message. All else stays.
    #[cold]
    #[must_use]
    pub fn context(self, attempt: impl fmt::Display) -> Self {
        self.edit(|details| details.message = format!("{attempt}: {}", details.message))
    }

    /// Sets what [`std::error::Error::source`] returns.
    #[cold]
    #[must_use]
    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.edit(|details| details.source = Some(Arc::new(source)))
    }

    /// Reclassifies a status whose meaning depends on the call.
    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        self.edit(|details| details.kind = kind)
    }

    /// Replaces the general advice on a status with what it means for one call.
    pub(crate) fn with_message(self, message: impl fmt::Display) -> Self {
        self.edit(|details| details.message = message.to_string())
    }

    pub(crate) fn with_call(self, call: &'static str) -> Self {
        self.edit(|details| details.call = Some(call))
    }

    pub(crate) fn has_status(&self, status: crate::sys::CUresult) -> bool {
        self.0.status == Some(status as i32)
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    #[cold]
    pub(crate) fn overflow(what: impl fmt::Display) -> Self {
        Self::new(
            ErrorKind::Overflow,
            format_args!("the size in bytes of {what} overflows; ask for less"),
        )
    }

    fn edit(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

// `main` and `unwrap` print this form, so it leads with the advice.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, &error).with_source(error)
    }
}
