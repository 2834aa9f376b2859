//! The simulator's functions with the C calling convention.

use super::Simulator;
use crate::sys::*;

macro_rules! declare {
    ($($since:literal $name:literal $symbol:literal fn $function:ident($($argument:ident: $type:ty),*);)*) => {
        impl Simulator {
            /// The driver function that has `symbol`, such as `cuMemAlloc_v2`, with a pointer to a
            /// simulator as an extra first argument. It lets tests put C++ programs on the simulator,
            /// and is no stable interface.
            #[doc(hidden)]
            pub fn c_function(symbol: &str) -> Option<*const c_void> {
                $(if symbol == $symbol {
                    unsafe extern "C" fn call(simulator: &Simulator, $($argument: $type),*) -> CUresult {
                        // SAFETY: the caller keeps the C function's contract.
                        unsafe { Table::$function(&*simulator.machine, $($argument),*) }
                    }
                    return Some(call as *const c_void);
                })*
                None
            }
        }
    };
}

for_each_function!(declare);
