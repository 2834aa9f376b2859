//! What another library does: it calls the driver itself.

use cudamem::memory::graph::Graph;
use cudamem::sim::Simulator;
use cudamem::sys::{CUgraph, CUstream};
use cudamem::{Result, Stream};
use std::ffi::c_void;

const GLOBAL_MODE: u32 = 0;
const LIBRARY: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

/// Runs `work` during a global capture of `stream`.
pub fn capture_as_others(stream: &Stream, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
    let mut graph: CUgraph = std::ptr::null_mut();
    // SAFETY: these are the functions' signatures, and the graph is new.
    unsafe {
        assert_eq!(call(stream, "cuStreamBeginCapture_v2", GLOBAL_MODE)?, 0);
        let worked = work();
        let status = call(stream, "cuStreamEndCapture", &raw mut graph)?;
        let graph = (status == 0).then(|| Graph::from_raw(stream.context(), graph));
        worked.map(|()| graph.unwrap_or_else(|| panic!("the capture was broken: {status}")))
    }
}

/// # Safety
///
/// The driver's function `symbol` must take a stream and `argument`.
unsafe fn call<A>(stream: &Stream, symbol: &str, argument: A) -> Result<i32> {
    type Simulated<A> = unsafe extern "C" fn(&Simulator, CUstream, A) -> i32;
    let (context, raw) = (stream.context(), stream.as_raw());
    // SAFETY: the caller's promise. The crate has the driver's library loaded already.
    context.with_current(|| unsafe {
        match context.driver().simulator() {
            Some(simulator) => {
                let function = Simulator::c_function(symbol).unwrap();
                std::mem::transmute::<*const c_void, Simulated<A>>(function)(
                    simulator, raw, argument,
                )
            }
            None => {
                let library = libloading::Library::new(LIBRARY).unwrap();
                let function = library.get::<unsafe extern "C" fn(CUstream, A) -> i32>(symbol);
                function.unwrap()(raw, argument)
            }
        }
    })
}
