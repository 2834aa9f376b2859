//! Checks the C headers against cbindgen. With `CUDAMEM_REFRESH_HEADER` set, it rewrites them.

use std::path::Path;

type Result = std::result::Result<(), Box<dyn std::error::Error>>;

fn check(settings: &str, source: &str, header: &str) -> Result {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let bindings = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(root.join(settings))?)
        .with_src(root.join(source))
        .generate()?;
    let (header, mut generated) = (root.join(header), Vec::new());
    bindings.write(&mut generated);
    if std::env::var_os("CUDAMEM_REFRESH_HEADER").is_some() {
        std::fs::write(&header, &generated)?;
    }
    let current = std::fs::read(header)? == generated;
    assert!(
        current,
        "the header is out of date; set CUDAMEM_REFRESH_HEADER=1 to rewrite it"
    );
    Ok(())
}

#[test]
fn the_header_is_what_cbindgen_generates() -> Result {
    check("cbindgen.toml", "src/lib.rs", "include/cudamem.h")
}

#[test]
fn so_is_that_of_the_backend() -> Result {
    let header = "python/cudamem/backend/internal.h";
    check("src/backend/cbindgen.toml", "src/backend/api.rs", header)
}
