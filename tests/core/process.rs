//! Exit and fork. Each test runs in a process of its own.

use crate::support::*;
use cudamem::memory::pool::{Pool, PoolOptions};
use cudamem::memory::{Buffer, device, pinned};
use cudamem::{Capabilities, Driver, Stream};
use std::sync::{Barrier, Mutex};

#[test]
fn owners_in_statics_and_thread_locals_do_not_disturb_exit() {
    type Owners = Option<(Buffer<u8>, Stream, Option<Pool>)>;
    static GLOBAL: Mutex<Owners> = Mutex::new(None);
    thread_local!(static LOCAL: std::cell::Cell<Owners> = const { std::cell::Cell::new(None) });
    unsafe extern "C" {
        safe fn atexit(hook: extern "C" fn()) -> i32;
    }
    extern "C" fn after_the_driver() {
        let owners = GLOBAL.lock().unwrap().take().unwrap();
        println!(
            "at exit: {:?}",
            owners.1.synchronize().map_err(|error| error.kind())
        );
    }

    if let Some(output) = rerun(|command| command) {
        assert!(output.status.success(), "{output:?}");
        assert!(
            String::from_utf8_lossy(&output.stdout).contains("at exit: Err(Exiting)"),
            "{output:?}"
        );
        return;
    }
    atexit(after_the_driver);
    let owners = || {
        let gpu = Driver::from_env().unwrap().device(0).unwrap();
        let stream = gpu.stream().unwrap();
        let pool = gpu
            .capabilities()
            .contains(Capabilities::MEMORY_POOLS)
            .then(|| Pool::new(&gpu, &PoolOptions::new()).unwrap());
        let mut buffer = pool
            .as_ref()
            .map_or_else(|| device::alloc(&gpu, MIB), |pool| pool.alloc(&stream, MIB))
            .unwrap();
        stream.fill(&mut buffer, 1).unwrap();
        Some((buffer, stream, pool))
    };
    *GLOBAL.lock().unwrap() = owners();
    LOCAL.set(owners());
}

type Callback = Box<dyn FnOnce() + Send>;

/// Ends the process while a second thread is inside `borrowing`, which calls its argument once the
/// simulator has work on borrowed memory. That thread must neither return nor abort.
fn exit_during(borrowing: fn(&Stream, Callback) -> cudamem::Result<()>) {
    static EXITING: Barrier = Barrier::new(2);
    unsafe extern "C" {
        safe fn atexit(hook: extern "C" fn()) -> i32;
    }
    extern "C" fn slow_exit() {
        EXITING.wait();
        std::thread::sleep(std::time::Duration::from_millis(300));
    }

    if let Some(output) = rerun(|command| command) {
        assert!(output.status.success(), "{output:?}");
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(!said.contains("the borrow ended"), "{output:?}");
        return;
    }
    atexit(slow_exit);
    let driver = Driver::simulated(&Default::default()).unwrap();
    let stream = driver.device(0).unwrap().stream().unwrap();
    let (inside, entered) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let await_exit = move || {
            inside.send(()).unwrap();
            EXITING.wait();
        };
        let result = borrowing(&stream, Box::new(await_exit));
        println!("the borrow ended: {result:?}");
    });
    entered.recv().unwrap();
}

#[test]
fn exit_during_a_download_on_another_thread_keeps_the_exit_code() {
    exit_during(|stream, await_exit| {
        let data = device::alloc::<u8>(stream, 4)?;
        // The simulator runs this inside the driver's copy, which waits for the stream.
        stream.host_function(await_exit)?;
        stream.download(&mut [0; 4], &data)
    });
}

#[test]
fn exit_does_not_end_another_threads_scoped_registration_early() {
    exit_during(|stream, await_exit| {
        pinned::register_scoped(stream, &mut [0_u8; 64], Default::default(), |view| {
            stream.fill(view, 1)?;
            await_exit();
            Ok(())
        })
    });
}

#[cfg(unix)]
#[test]
fn a_forked_child_gets_errors_that_name_fork_and_frees_nothing() {
    if let Some(output) = rerun(|command| command) {
        assert!(output.status.success(), "{output:?}");
        return;
    }
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut data = device::from_slice(&gpu.device, &ramp(4))?;
        let host = pinned::alloc::<f32>(&gpu.device, 4)?;
        let calls = || {
            gpu.driver
                .simulator()
                .map(|simulator| simulator.calls().len())
        };
        let before = calls();
        // SAFETY: the child takes no lock that another thread could hold, and leaves by `_exit`.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let errors = [
                stream.fill(&mut data, 0.0).err(),
                host.read().err(),
                gpu.device.stream().err(),
                stream.fence().wait().err(),
            ];
            let names_fork = |error: &cudamem::Error| {
                error.kind() == cudamem::ErrorKind::Forked && error.to_string().contains("fork")
            };
            let refused = errors
                .iter()
                .all(|error| error.as_ref().is_some_and(names_fork));
            drop((data, host, stream));
            // SAFETY: this only ends the process.
            unsafe { libc::_exit(i32::from(!refused) + 2 * i32::from(calls() != before)) };
        }
        let mut status = -1;
        // SAFETY: the call writes one integer.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!((status, stream.to_vec(&data)?), (0, ramp(4)));
        Ok(())
    });
}
