//! Prepares the manual for rustdoc, and under the `bindgen` feature checks the bindings.

#[cfg(feature = "bindgen")]
#[path = "build/bindings.rs"]
mod bindings;
#[path = "build/manual.rs"]
mod manual;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    manual::prepare()?;
    #[cfg(feature = "bindgen")]
    bindings::check_or_refresh()?;
    Ok(())
}
