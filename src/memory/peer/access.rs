//! Enabling and ending peer access.

use crate::error::attempt;
use crate::track::PeerAccessHold;
use crate::{AsContext, Context, Error, ErrorKind, Rejected, Result};
use std::fmt;

/// Lets the work of one context use the plain device memory of a context on another GPU. It works
/// in one direction.
///
/// The access is counted. It ends once every `PeerAccess` of the pair and every buffer that was
/// used through it are dropped; the last of these drops **blocks** until that work is complete.
/// Access that another library enabled first is left on.
///
/// ```
/// use cudamem::memory::{device, peer::PeerAccess};
/// # use cudamem::{Driver, sim::{Profile, Simulator}};
/// # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
/// let stream = driver.device(0)?.stream()?;
/// let far = device::from_slice(&driver.device(1)?, &[1, 2, 3])?;
/// assert!(stream.to_vec(&far).is_err());
/// let _access = PeerAccess::enable(&stream, far.context())?;
/// assert_eq!(stream.to_vec(&far)?, [1, 2, 3]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[must_use = "the access lasts only while this lives; see `keep_enabled`"]
pub struct PeerAccess(PeerAccessHold);

impl PeerAccess {
    /// Lets `context` use the present and future memory of `peer`. Devices that [cannot](super::can_access)
    /// give [`Unsupported`](ErrorKind::Unsupported). One with no room for another peer gives
    /// [`Other`](ErrorKind::Other); see also the module's [errors](super#errors).
    #[doc(alias = "cuCtxEnablePeerAccess", alias = "cudaDeviceEnablePeerAccess")]
    pub fn enable(context: &impl AsContext, peer: &impl AsContext) -> Result<Self> {
        let (context, peer) = (context.as_context()?, peer.as_context()?);
        let devices = (context.device(), peer.device());
        super::link::check_pair(&devices.0, &devices.1)?;
        if !super::can_access(&devices.0, &devices.1)? {
            let (user, owner) = (devices.0.ordinal(), devices.1.ordinal());
            return Err(Error::new(
                ErrorKind::Unsupported,
                format_args!(
                    "device {user} has no direct way to the memory of device {owner}; copy between them instead"
                ),
            ));
        }
        let hold = PeerAccessHold::new(context, peer);
        hold.enable()?;
        Ok(Self(hold))
    }

    /// The context that gains the access.
    pub fn context(&self) -> &Context {
        self.0.user()
    }

    /// The context whose memory it reaches.
    pub fn peer(&self) -> &Context {
        self.0.peer()
    }

    /// Leaves the access on for as long as both contexts live, as other libraries may expect.
    #[doc(alias = "into_raw")]
    pub fn keep_enabled(self) {
        self.0.keep_enabled();
    }

    /// Waits for the work that used the access and ends it. While anything else holds it, this
    /// gives [`InUse`](ErrorKind::InUse).
    #[doc(
        alias = "cuCtxDisablePeerAccess",
        alias = "cudaDeviceDisablePeerAccess"
    )]
    pub fn disable(self) -> Result<(), Rejected<Self>> {
        attempt(self, |access| access.0.disable())
    }
}

impl fmt::Debug for PeerAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PeerAccess")
            .field("context", self.context())
            .field("peer", self.peer())
            .finish()
    }
}
