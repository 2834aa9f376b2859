//! Asks how many elements a texture over linear memory can have.

use cudamem::memory::texture;
use cudamem::{Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let bytes = texture::max_linear_width::<u8>(&gpu)?;
    let pixels = texture::max_linear_width::<[f32; 4]>(&gpu)?;
    assert!(bytes >= pixels && pixels >= 1 << 27);
    println!("up to {bytes} bytes, or {pixels} pixels of four floats");
    Ok(())
}
