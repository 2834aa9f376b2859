//! A kernel that takes a given time, and touches no memory.

use crate::Result;
use cudamem::launch::{Arg, Kernel, Module, Shape};
use cudamem::{Device, Stream};

const PTX: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry delay(.param .u64 nanoseconds, .param .u64 unused)
{
    .reg .u64 %now, %end;
    .reg .pred %early;
    ld.param.u64 %end, [nanoseconds];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
SPIN:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra SPIN;
    ret;
}";

pub struct Delay(Kernel);

impl Delay {
    pub fn load(device: &Device) -> Result<Self> {
        Ok(Self(Module::from_ptx(device, PTX)?.kernel("delay")?))
    }

    /// Queues the kernel as if it used `memory`, which is a view or a 64-bit value.
    pub fn on(&self, stream: &Stream, microseconds: u64, memory: Arg<'_>) -> cudamem::Result<()> {
        let args = [Arg::value(microseconds * 1000), memory];
        // SAFETY: these are the kernel's parameters, and it follows no pointer.
        unsafe { stream.launch(&self.0, Shape::new([1; 3], [1; 3]), &args) }
    }

    pub fn run(&self, stream: &Stream, microseconds: u64) -> cudamem::Result<()> {
        self.on(stream, microseconds, Arg::value(0_u64))
    }
}
