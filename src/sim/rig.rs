//! A context with two streams, for tests that call a function table directly.

use super::{Profile, Simulator};
use crate::sys::*;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const GIB: usize = 1 << 30;

/// The status of a driver call.
macro_rules! status {
    ($rig:ident.$function:ident($($argument:expr),* $(,)?)) => {{
        let table = &*$rig.table;
        // SAFETY: each test passes pointers that outlive the work it queues.
        unsafe { table.$function($($argument),*) }
    }};
}

/// Asserts that a driver call succeeds.
macro_rules! ok {
    ($($call:tt)*) => {
        assert_eq!(status!($($call)*), CUDA_SUCCESS, "{}", stringify!($($call)*))
    };
}

/// Asserts that a driver call gives a status.
macro_rules! fails {
    ($status:ident, $($call:tt)*) => {
        assert_eq!(status!($($call)*), $status, "{}", stringify!($($call)*))
    };
}

/// What a driver call writes through its first argument.
macro_rules! get {
    ($rig:ident.$function:ident($($argument:expr),* $(,)?)) => {{
        let mut value = Default::default();
        ok!($rig.$function(&mut value, $($argument),*));
        value
    }};
}

pub(super) use {fails, get, ok, status};

/// `gate` spins until its flag is set or its time is up.
pub const GATE: &CStr = c"
.version 7.0
.target sm_70
.address_size 64
.visible .entry gate(.param .u64 flag, .param .u64 nanoseconds) {
    .reg .u64 address, deadline, now;
    .reg .u32 value;
    .reg .pred p;
    ld.param.u64 address, [flag];
    ld.param.u64 deadline, [nanoseconds];
    mov.u64 now, %globaltimer;
    add.u64 deadline, deadline, now;
AGAIN:
    ld.volatile.u32 value, [address];
    setp.ne.u32 p, value, 0;
    @p bra DONE;
    mov.u64 now, %globaltimer;
    setp.lt.u64 p, now, deadline;
    @p bra AGAIN;
DONE:
    ret;
}";

/// Held by each test on the installed driver, where one's capture or wait would disturb another.
pub static TURN: Mutex<()> = Mutex::new(());

pub struct Rig {
    pub table: Arc<dyn Table>,
    simulator: Option<Simulator>,
    pub context: CUcontext,
    /// Both are non-blocking.
    pub stream: CUstream,
    pub other: CUstream,
    gate: CUfunction,
    flag: u64,
    _turn: Option<MutexGuard<'static, ()>>,
}

// SAFETY: the handles are only names for a thread-safe driver.
unsafe impl Sync for Rig {}

impl Rig {
    /// On the installed driver if `CUDAMEM_DRIVER=cuda`, and there one test at a time.
    pub fn from_env() -> Self {
        if std::env::var_os("CUDAMEM_DRIVER").is_none_or(|name| name != "cuda") {
            return Self::simulated(Profile::default());
        }
        let turn = super::machine::lock(&TURN);
        // SAFETY: this is the name of the CUDA driver.
        let library = unsafe { Library::open("libcuda.so.1".as_ref()) }.unwrap();
        Self::new(Arc::new(library), None, Some(turn))
    }

    pub fn simulated(profile: Profile) -> Self {
        let simulator = Simulator::new(profile);
        let started = Mutex::new(None);
        simulator.register_kernel("gate", move |launch| {
            let mut started = started.lock().unwrap();
            let elapsed = started.get_or_insert_with(Instant::now).elapsed();
            if launch.peek::<u32>(launch.arg(0)) == 0
                && elapsed < Duration::from_nanos(launch.arg(1))
            {
                launch.retry_later();
            } else {
                *started = None;
            }
        });
        Self::new(simulator.table(), Some(simulator), None)
    }

    fn new(
        table: Arc<dyn Table>,
        simulator: Option<Simulator>,
        turn: Option<MutexGuard<'static, ()>>,
    ) -> Self {
        let mut rig = Self {
            table,
            simulator,
            context: null_mut(),
            stream: null_mut(),
            other: null_mut(),
            gate: null_mut(),
            flag: 0,
            _turn: turn,
        };
        ok!(rig.init(0));
        // A context of its own, whose end frees what the test leaves.
        rig.context = get!(rig.ctx_create(0, 0));
        (rig.stream, rig.other) = (rig.new_stream(), rig.new_stream());
        rig.flag = rig.pinned(4);
        rig.gate = rig.function(GATE, c"gate");
        // The first launch loads the kernel, which may wait.
        rig.close_gate(rig.stream, Duration::ZERO);
        rig.synchronize();
        rig
    }

    pub fn is_simulated(&self) -> bool {
        self.simulator.is_some()
    }

    pub fn simulator(&self) -> &Simulator {
        self.simulator.as_ref().unwrap()
    }

    pub fn synchronize(&self) {
        ok!(self.ctx_synchronize());
    }

    pub fn new_stream(&self) -> CUstream {
        get!(self.stream_create_with_priority(CU_STREAM_NON_BLOCKING, 0))
    }

    pub fn record(&self, stream: CUstream) -> CUevent {
        let event = get!(self.event_create(0));
        ok!(self.event_record(event, stream));
        event
    }

    pub fn device(&self, bytes: usize) -> u64 {
        get!(self.mem_alloc(bytes))
    }

    pub fn pinned(&self, bytes: usize) -> u64 {
        let pointer: *mut c_void = get!(self.mem_host_alloc(bytes, 0));
        pointer as u64
    }

    pub fn managed(&self, bytes: usize) -> u64 {
        get!(self.mem_alloc_managed(bytes, CU_MEM_ATTACH_GLOBAL))
    }

    pub fn pool(&self, location: CUmemLocationType) -> CUmemoryPool {
        get!(self.mem_pool_create(&pool_properties(location)))
    }

    pub fn pooled(&self, pool: CUmemoryPool, bytes: usize) -> u64 {
        get!(self.mem_alloc_from_pool_async(bytes, pool, self.stream))
    }

    pub fn pool_attribute(&self, pool: CUmemoryPool, attribute: CUmemPool_attribute) -> usize {
        let mut value = 0_u64;
        ok!(self.mem_pool_get_attribute(pool, attribute, void(&mut value)));
        value as usize
    }

    pub fn pointer_attribute(
        &self,
        attribute: CUpointer_attribute,
        address: u64,
    ) -> Result<u64, CUresult> {
        let mut value = 0_u64;
        match status!(self.pointer_get_attribute(void(&mut value), attribute, address)) {
            CUDA_SUCCESS => Ok(value),
            status => Err(status),
        }
    }

    pub fn download(&self, address: u64, bytes: usize) -> Vec<u8> {
        let mut values = vec![0_u8; bytes];
        ok!(self.memcpy_dtoh_async(values.as_mut_ptr().cast(), address, bytes, self.stream));
        ok!(self.stream_synchronize(self.stream));
        values
    }

    pub fn load(&self, image: &CStr) -> CUmodule {
        get!(self.module_load_data_ex(image.as_ptr().cast(), 0, null_mut(), null_mut()))
    }

    pub fn function(&self, image: &CStr, name: &CStr) -> CUfunction {
        let module = self.load(image);
        get!(self.module_get_function(module, name.as_ptr()))
    }

    pub fn launch(&self, function: CUfunction, stream: CUstream, mut values: [u64; 2]) -> CUresult {
        let mut arguments = values.each_mut().map(void);
        status!(self.launch_kernel(
            function,
            1,
            1,
            1,
            1,
            1,
            1,
            0,
            stream,
            arguments.as_mut_ptr(),
            null_mut()
        ))
    }

    fn set_flag(&self, value: u32) {
        // SAFETY: the flag is pinned memory that lives as long as the context.
        unsafe { AtomicU32::from_ptr(self.flag as *mut u32) }.store(value, SeqCst);
    }

    /// The pinned flag that opens the gate.
    pub fn flag(&self) -> u64 {
        self.flag
    }

    pub fn launch_gate(&self, stream: CUstream, limit: Duration) -> CUresult {
        self.launch(self.gate, stream, [self.flag, limit.as_nanos() as u64])
    }

    /// Keeps a stream busy until `open_gate`, or for `limit`.
    pub fn close_gate(&self, stream: CUstream, limit: Duration) {
        self.set_flag(0);
        assert_eq!(self.launch_gate(stream, limit), CUDA_SUCCESS);
    }

    pub fn open_gate(&self) {
        self.set_flag(1);
    }

    /// Whether a kernel on `stream` has ended by the time `call` returns.
    fn outlasts(&self, stream: CUstream, limit: Duration, call: impl FnOnce()) -> CUresult {
        self.synchronize();
        self.close_gate(stream, limit);
        let after_kernel = self.record(stream);
        call();
        let status = status!(self.event_query(after_kernel));
        self.open_gate();
        self.synchronize();
        status
    }

    #[track_caller]
    pub fn assert_waits_for(&self, stream: CUstream, call: impl FnOnce()) {
        let status = self.outlasts(
            stream,
            Duration::from_millis(if self.is_simulated() { 2 } else { 150 }),
            call,
        );
        assert_eq!(status, CUDA_SUCCESS, "the call returned early");
    }

    #[track_caller]
    pub fn assert_overtakes(&self, stream: CUstream, call: impl FnOnce()) {
        let status = self.outlasts(stream, Duration::from_secs(5), call);
        assert_eq!(status, CUDA_ERROR_NOT_READY, "the call waited");
    }

    #[track_caller]
    pub fn assert_waits(&self, call: impl FnOnce()) {
        self.assert_waits_for(self.stream, call);
    }

    #[track_caller]
    pub fn assert_returns_early(&self, call: impl FnOnce()) {
        self.assert_overtakes(self.stream, call);
    }

    /// Runs `test` on a thread that has no current context.
    pub fn without_context(&self, test: impl FnOnce(&Self) + Send) {
        std::thread::scope(|scope| drop(scope.spawn(|| test(self))));
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // Some tests have destroyed it already.
        let _ = status!(self.ctx_destroy(self.context));
    }
}

pub fn void<T>(value: &mut T) -> *mut c_void {
    std::ptr::from_mut(value).cast()
}

pub fn first_device() -> CUmemLocation {
    CUmemLocation::new(CU_MEM_LOCATION_TYPE_DEVICE, 0)
}

pub fn pool_properties(location: CUmemLocationType) -> CUmemPoolProps {
    CUmemPoolProps {
        allocType: CU_MEM_ALLOCATION_TYPE_PINNED,
        location: CUmemLocation::new(location, 0),
        ..Default::default()
    }
}
