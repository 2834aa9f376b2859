//! Small pieces of PTX for the examples of loading and linking, and their twins for the simulator.

use cudamem::Driver;

macro_rules! ptx {
    ($version:literal, $target:literal, $text:literal) => {
        concat!(
            ".version ",
            $version,
            "\n.target ",
            $target,
            "\n.address_size 64\n",
            $text
        )
    };
}

/// `double_first(values)` doubles `values[0]` through `twice`, which it lacks; `idle()` does nothing.
pub const CALLER: &str = ptx!(
    "7.0",
    "sm_52",
    "
.extern .func (.param .u32 result) twice(.param .u32 value);
.visible .entry idle() { ret; }
.visible .entry double_first(.param .u64 values)
{
    .reg .u64 %at;
    .reg .u32 %value;
    ld.param.u64 %at, [values];
    ld.global.u32 %value, [%at];
    {
        .param .u32 argument;
        .param .u32 result;
        st.param.u32 [argument], %value;
        call.uni (result), twice, (argument);
        ld.param.u32 %value, [result];
    }
    st.global.u32 [%at], %value;
    ret;
}
"
);

pub const HELPER: &str = ptx!(
    "7.0",
    "sm_52",
    "
.visible .func (.param .u32 result) twice(.param .u32 value)
{
    .reg .u32 %value;
    ld.param.u32 %value, [value];
    add.u32 %value, %value, %value;
    st.param.u32 [result], %value;
    ret;
}
"
);

/// `tally()` adds the global `step` to the managed `total`. Launch one thread.
pub const TALLY: &str = ptx!(
    "7.0",
    "sm_52",
    "
.visible .global .align 4 .u32 step = 1;
.visible .global .attribute(.managed) .align 4 .u32 total = 100;
.visible .entry tally()
{
    .reg .u32 %step, %total;
    ld.global.u32 %step, [step];
    ld.global.u32 %total, [total];
    add.u32 %total, %total, %step;
    st.global.u32 [total], %total;
    ret;
}
"
);

/// A unified function `shared`, and a kernel that takes its address.
pub const UNIFIED: &str = ptx!(
    "8.0",
    "sm_90",
    "
.visible .func .attribute(.unified(0xAB, 0xCD)) shared() { ret; }
.visible .entry locate(.param .u64 to)
{
    .reg .u64 %to, %address;
    ld.param.u64 %to, [to];
    mov.u64 %address, shared;
    st.global.u64 [%to], %address;
    ret;
}
"
);

/// Gives a simulator the bodies of these kernels.
pub fn register(driver: &Driver) {
    #[cfg(feature = "sim")]
    if let Some(simulator) = driver.simulator() {
        simulator.register_kernel("double_first", |launch| {
            launch.write(
                launch.arg(0),
                &[2 * launch.read::<u32>(launch.arg(0), 1)[0]],
            );
        });
        simulator.register_kernel("tally", |launch| {
            let [step, total] =
                ["step", "total"].map(|name| launch.read::<u32>(launch.global(name), 1)[0]);
            launch.write(launch.global("total"), &[total + step]);
        });
    }
    #[cfg(not(feature = "sim"))]
    let _ = driver;
}
