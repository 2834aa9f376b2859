//! What the examples of endpoints share.

use cudamem::memory::fabric::Endpoint;
use cudamem::{Error, ErrorKind, Result};

/// Gives the fabric a while to set the endpoint up.
pub fn ready(endpoint: Endpoint) -> Result<Endpoint> {
    match endpoint.wait_until_ready(std::time::Duration::from_secs(10))? {
        true => Ok(endpoint),
        false => Err(Error::new(
            ErrorKind::Other,
            "the endpoint is still not ready",
        )),
    }
}
