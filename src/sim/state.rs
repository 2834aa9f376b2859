//! Everything that one simulated machine remembers.

use super::api::{Context, Event, Kernel, Module, Pools, Threads};
use super::{Fault, Launch, Leak, Profile, calls::Calls, prelude::*};

const FAULTS_KEPT: usize = 1000;

pub(crate) type KernelBody = Arc<dyn Fn(&mut Launch<'_>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct State {
    pub profile: Arc<Profile>,
    pub initialized: bool,
    pub ids_issued: Id,
    /// How many operations have run. A wait that sees no change in this for long reports a deadlock.
    pub completed: u64,
    /// How many threads are in `Call::pause`.
    pub pausing: usize,
    pub calls: Calls,
    pub faults: Vec<Fault>,
    /// What was alive when its context was destroyed.
    pub abandoned: Vec<Leak>,
    pub threads: Threads,
    pub contexts: BTreeMap<Id, Context>,
    /// Each device's primary context. Its handle stays the same when it is released and retained again.
    pub primary_contexts: BTreeMap<usize, Id>,
    /// The flags of each device's primary context.
    pub primary_flags: BTreeMap<usize, c_uint>,
    pub streams: Streams,
    pub events: BTreeMap<Id, Event>,
    pub modules: BTreeMap<Id, Module>,
    pub functions: BTreeMap<Id, Kernel>,
    pub libraries: BTreeMap<Id, super::api::Library>,
    pub links: BTreeMap<Id, super::api::Link>,
    pub fabric: super::api::Fabric,
    /// Memory that came from another process or API, by the id of its allocation.
    pub imports: BTreeMap<Id, super::api::Import>,
    pub externals: BTreeMap<Id, super::api::External>,
    pub subscribers: BTreeMap<Id, super::api::Subscriber>,
    pub kernels: BTreeMap<String, KernelBody>,
    pub checks_kernel_arguments: bool,
    pub arrays: super::api::Arrays,
    pub graphs: super::api::Graphs,
    pub memory: AddressSpace,
    pub virtual_memory: super::api::VirtualMemory,
    pub pools: Pools,
}

impl State {
    pub fn new_id(&mut self) -> Id {
        self.ids_issued += 1;
        // The offset keeps handles apart from null and from the legacy and per-thread stream handles.
        self.ids_issued + 0x1000
    }

    pub fn report(&mut self, kind: FaultKind, detail: String) {
        if self.faults.len() < FAULTS_KEPT {
            self.faults.push(Fault { kind, detail });
        }
    }

    /// Checks a device ordinal.
    pub fn device(&self, device: CUdevice) -> Outcome<usize> {
        let index = usize::try_from(device).ok();
        index
            .filter(|&index| index < self.profile.devices)
            .ok_or(CUDA_ERROR_INVALID_DEVICE)
    }

    /// Gives `INVALID_VALUE` on a driver older than `version`, as for a value it has never heard of.
    pub fn require_version(&self, version: i32) -> Outcome {
        require(self.profile.version >= version)
    }

    /// Gives `NOT_SUPPORTED` unless the device has the feature.
    pub fn require_feature(&self, attribute: CUdevice_attribute) -> Outcome {
        self.profile
            .supports(attribute)
            .then_some(())
            .ok_or(CUDA_ERROR_NOT_SUPPORTED)
    }

    pub fn leaks(&self) -> Vec<Leak> {
        let mut leaks = self.abandoned.clone();
        leaks.extend(self.virtual_memory.leaks());
        leaks.extend(self.graphs.leaks());
        leaks.extend(self.fabric.leaks());
        leaks.extend(self.libraries.keys().map(|&id| Leak::new("library", id, 0)));
        leaks.extend(self.links.keys().map(|&id| Leak::new("linker", id, 0)));
        leaks.extend(self.owned_by(None));
        for &context in self.contexts.keys() {
            leaks.extend(self.owned_by(Some(context)));
            leaks.push(Leak::new("context", context, 0));
        }
        leaks
    }

    /// What the user has yet to release in a context, or outside any.
    pub fn owned_by(&self, context: Option<Id>) -> Vec<Leak> {
        let memory = self
            .memory
            .live()
            .filter(|allocation| allocation.context == context);
        let mut leaks: Vec<_> = memory.filter_map(|allocation| allocation.leak()).collect();
        let mut add = |what, id: &Id, owner| {
            if owner == context {
                leaks.push(Leak::new(what, *id, 0));
            }
        };
        for (id, stream) in self.streams.iter().filter(|(_, stream)| stream.has_handle) {
            add("stream", id, Some(stream.context));
        }
        for (id, event) in &self.events {
            add("event", id, Some(event.context));
        }
        for (id, array) in &self.arrays.owners {
            add("array", id, Some(array.context));
        }
        for (id, external) in &self.externals {
            add("external object", id, Some(external.context));
        }
        for id in self.subscribers.keys() {
            add("notification callback", id, None);
        }
        for (id, texture) in &self.arrays.textures {
            add("texture or surface", id, Some(texture.context));
        }
        for (id, module) in self
            .modules
            .iter()
            .filter(|(_, module)| module.library.is_none())
        {
            add("module", id, Some(module.context));
        }
        for id in self.pools.created() {
            add("memory pool", id, None);
        }
        leaks
    }
}
