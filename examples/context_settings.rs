//! Creates a context whose waits sleep, and changes its limits and its use of the cache.

use cudamem::{CachePreference, ContextFlags, Driver, Limit, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let context = gpu.create_context_with(ContextFlags::BLOCKING_SYNC)?;
    assert_eq!(context.flags()?, ContextFlags::BLOCKING_SYNC);

    for (name, limit, bytes) in [
        ("stack", Limit::STACK_SIZE, 2 << 10),
        ("heap", Limit::HEAP_SIZE, 32 << 20),
        ("printf buffer", Limit::PRINTF_BUFFER_SIZE, 16 << 20),
    ] {
        let before = context.limit(limit)?;
        context.set_limit(limit, bytes)?;
        let after = context.limit(limit)?;
        assert!(after >= bytes);
        println!("the {name} had {before} bytes, and has {after}");
    }

    context.set_cache_preference(CachePreference::SharedMemory)?;
    assert_eq!(context.cache_preference()?, CachePreference::SharedMemory);
    Ok(())
}
