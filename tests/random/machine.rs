//! Runs one program on a simulator of its own, perhaps with a driver call that fails.

use crate::program::{Action, Program};
use crate::support::MIB;
use crate::world::{Tally, World};
use cudamem::sim::{Profile, Simulator};
use cudamem::{Driver, Result};

pub const UNKNOWN: i32 = 999;
/// The one that is sticky.
pub const ILLEGAL_ADDRESS: i32 = 700;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    Default,
    Jetson,
    NoPools,
    TwoDevices,
    TwoContexts,
    SmallMemory,
    OldestDriver,
}

impl Machine {
    pub const ALL: &[Self] = &[
        Self::Default,
        Self::Jetson,
        Self::NoPools,
        Self::TwoDevices,
        Self::TwoContexts,
        Self::SmallMemory,
        Self::OldestDriver,
    ];

    fn profile(self) -> Profile {
        match self {
            Self::Default | Self::TwoContexts => Profile::default(),
            Self::Jetson => Profile::jetson(),
            Self::NoPools => Profile::vgpu(),
            Self::TwoDevices => Profile::full(),
            Self::SmallMemory => Profile::default().memory(36 * MIB).host_memory(96 << 10),
            Self::OldestDriver => Profile::default().driver_version(11, 0),
        }
    }

    fn world<'a>(self, simulator: &Simulator, tally: &'a Tally) -> Result<World<'a>> {
        let driver = Driver::simulated(simulator)?;
        let mut contexts = vec![driver.device(0)?.primary_context()?.clone()];
        match self {
            Self::TwoDevices => contexts.push(driver.device(1)?.primary_context()?.clone()),
            Self::TwoContexts => contexts.push(driver.device(0)?.create_context()?),
            _ => {}
        }
        let mut world = World::new(contexts, tally)?;
        world.is_small = self == Self::SmallMemory;
        Ok(world)
    }

    /// With a `failure`, the call that follows that many others returns that status. Gives the calls.
    pub fn run(
        self,
        program: &Program,
        failure: Option<(u64, i32)>,
        tally: &Tally,
    ) -> Result<Vec<&'static str>, String> {
        let simulator = Simulator::new(self.profile());
        let mut world = self.world(&simulator, tally).unwrap();
        let is_sticky = failure.is_some_and(|(_, status)| status == ILLEGAL_ADDRESS);
        simulator.check_kernel_arguments();
        simulator.clear_calls();
        *world.may_break_a_call.get_mut() = failure.is_none();
        if let Some((call, status)) = failure {
            simulator.fail_nth_call(call, status);
            *world.excuses.get_mut() = if is_sticky { usize::MAX } else { 1 };
        }
        let outcome = world.run(program).and_then(|forgotten| {
            // The allocators go before the forgotten owners, and where they can with work queued.
            if program.has(Action::DropInHostFunction)
                || program.has(Action::MakeFlags)
                || program.has(Action::ShareFlags)
                || (forgotten.is_empty() && program.reads_back)
            {
                let settled = world.settle().or_else(|_| world.settle());
                if world.is_intact() && forgotten.is_empty() {
                    settled.map_err(|error| error.to_string())?;
                    world.check_idle()?;
                }
            }
            Ok(forgotten)
        });
        let may_leak = is_sticky || world.has_lost_a_device();
        drop(world);
        let wrong = outcome.map(drop).err();
        let faults = simulator.faults().into_iter().map(|it| it.to_string());
        let leaks = (simulator.leaks().into_iter())
            .filter(|_| !may_leak && wrong.is_none())
            .map(|leak| format!("leak: {leak}"));
        let problems: Vec<_> = faults.chain(wrong.clone()).chain(leaks).take(6).collect();
        let calls = simulator.calls();
        match failure.and_then(|(call, _)| calls.get(call as usize)) {
            _ if problems.is_empty() => Ok(calls),
            Some(name) => Err(format!("after {name} failed: {}", problems.join("; "))),
            None => Err(problems.join("; ")),
        }
    }
}
