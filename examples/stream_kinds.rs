//! Makes a stream of each kind, and passes the attributes of one to another.

use cudamem::{Driver, Result, Stream, WaitPolicy};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let context = gpu.primary_context()?;
    let urgent = context.stream_with_priority(*context.stream_priorities()?.start())?;
    let (ordinary, blocking) = (context.stream()?, context.blocking_stream()?);
    let (legacy, per_thread) = (context.legacy_stream()?, context.per_thread_stream()?);
    let kinds: [(&str, &Stream, bool); 5] = [
        ("ordinary", &ordinary, false),
        ("urgent", &urgent, false),
        ("blocking", &blocking, true),
        ("legacy", &legacy, true),
        ("per-thread", &per_thread, true),
    ];
    for (name, stream, is_blocking) in kinds {
        assert_eq!(stream.is_blocking()?, is_blocking);
        println!(
            "{name}: priority {}, takes turns with the legacy stream: {is_blocking}",
            stream.priority()?
        );
    }

    ordinary.set_wait_policy(WaitPolicy::BlockingSync)?;
    urgent.copy_attributes_from(&ordinary)?;
    assert_eq!(urgent.wait_policy()?, WaitPolicy::BlockingSync);
    println!("a thread sleeps while it waits for either of the first two");
    Ok(())
}
