//! Prints the name by which Direct3D knows the GPU, where it has one.

use cudamem::{Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    match gpu.luid()? {
        Some(luid) => {
            assert_eq!(luid.node_mask().count_ones(), 1);
            println!(
                "adapter {:02x?}, node mask {}",
                luid.to_bytes(),
                luid.node_mask()
            );
        }
        None => println!("no LUID here; Vulkan knows this GPU as {}", gpu.uuid()?),
    }
    Ok(())
}
