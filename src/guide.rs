//! The manual: the pages of the crate's `docs` folder. This module exists only in the documentation.

/// Each page is a module. Its examples are tested if the features that they need are on.
macro_rules! pages {
    ($($name:ident $(if $($feature:literal)+)?,)*) => {$(
        #[cfg(any(not(doctest), all($($(feature = $feature),+)?)))]
        #[doc = include_str!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".md"))]
        pub mod $name {}
    )*};
}

pages! {
    allocators if "allocator",
    api,
    architecture,
    buffers,
    c_api,
    changelog,
    development,
    glossary,
    graphs if "allocator",
    interop if "cudarc" "dlpack",
    limits,
    migrating,
    performance,
    python,
    safety,
    simulator if "sim",
    traces,
    transfers if "allocator" "transfer",
}
