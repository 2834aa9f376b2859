//! What the examples share.
#![allow(dead_code)]

pub mod broadcast;
#[cfg(unix)]
pub mod child;
pub mod executor;
pub mod fabric;
pub mod file_checks;
pub mod imaging;
pub mod kernels;
pub mod least_limit;
pub mod pieces;
pub mod scratch;
#[cfg(target_os = "linux")]
pub mod semaphore;
pub mod tuning;
pub mod usage_chart;

use cudamem::{Capabilities, Device};

/// Whether the device lacks what an example needs, in which case this says what is missing.
///
/// With `CUDAMEM_EXAMPLE_INSIST` set, the example goes on all the same, to show that it is refused.
pub fn lacks(device: &Device, needed: Capabilities) -> bool {
    let refusal = device.require(needed).err();
    if let Some(reason) = &refusal {
        let missing = needed - device.capabilities();
        let names: Vec<&str> = missing.iter_names().map(|(name, _)| name).collect();
        println!("skipped, no {}: {reason}", names.join(" or "));
    }
    refusal.is_some() && std::env::var_os("CUDAMEM_EXAMPLE_INSIST").is_none()
}

/// Two GPUs of which the first can reach the second. If there are none, this says so.
pub fn peers(driver: &cudamem::Driver) -> cudamem::Result<Option<[Device; 2]>> {
    let devices = driver.devices()?;
    for device in &devices {
        for peer in &devices {
            if cudamem::memory::peer::can_access(device, peer)? {
                return Ok(Some([device.clone(), peer.clone()]));
            }
        }
    }
    println!("skipped, no second GPU that is a peer");
    Ok(None)
}
