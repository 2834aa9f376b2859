//! The table against the inventory.

use crate::project::{check_all, ensure, in_project};
use crate::table::{inventory, rows, serves_a_job};
use cudamem::Version;

/// Calls that came before the device attribute which says whether they work, or before the use that we make of them.
const LATER: [(&str, Version); 7] = [
    ("cuGraphAddNode", Version::new(12, 3)),
    ("cuLaunchKernelEx", Version::new(11, 8)),
    ("cuMemBatchDecompressAsync", Version::new(12, 8)),
    ("cuMemPoolExportToShareableHandle", Version::new(11, 3)),
    ("cuMemPoolImportFromShareableHandle", Version::new(11, 3)),
    ("cuMemPoolExportPointer", Version::new(11, 3)),
    ("cuMemPoolImportPointer", Version::new(11, 3)),
];

/// Each call that makes something, and the call that ends it.
const CREATE_AND_DESTROY: [[&str; 2]; 21] = [
    ["cuArrayCreate", "cuArrayDestroy"],
    ["cuCtxEnablePeerAccess", "cuCtxDisablePeerAccess"],
    [
        "cuDeviceRegisterAsyncNotification",
        "cuDeviceUnregisterAsyncNotification",
    ],
    ["cuGraphAddMemAllocNode", "cuGraphAddMemFreeNode"],
    ["cuImportExternalMemory", "cuDestroyExternalMemory"],
    ["cuImportExternalSemaphore", "cuDestroyExternalSemaphore"],
    ["cuIpcOpenMemHandle", "cuIpcCloseMemHandle"],
    ["cuLogicalEndpointBindMem", "cuLogicalEndpointUnbind"],
    ["cuLogicalEndpointCreate", "cuLogicalEndpointDestroy"],
    ["cuLogicalEndpointIdReserve", "cuLogicalEndpointIdRelease"],
    ["cuMemAddressReserve", "cuMemAddressFree"],
    ["cuMemAlloc", "cuMemFree"],
    ["cuMemAllocHost", "cuMemFreeHost"],
    ["cuMemCreate", "cuMemRelease"],
    ["cuMemHostRegister", "cuMemHostUnregister"],
    ["cuMemMap", "cuMemUnmap"],
    ["cuMemPoolCreate", "cuMemPoolDestroy"],
    ["cuMipmappedArrayCreate", "cuMipmappedArrayDestroy"],
    ["cuMulticastBindMem", "cuMulticastUnbind"],
    ["cuSurfObjectCreate", "cuSurfObjectDestroy"],
    ["cuTexObjectCreate", "cuTexObjectDestroy"],
];

/// What is the same for all the calls that may share an example.
fn family(call: &str) -> String {
    let pair = CREATE_AND_DESTROY.iter().find(|pair| pair[1] == call);
    let call = pair.map_or(call, |pair| pair[0]).trim_end_matches("Async");
    let widths = ["8", "16", "32", "64"];
    let call = widths
        .iter()
        .find_map(|width| call.strip_suffix(width))
        .unwrap_or(call);
    match call {
        "cuMemcpyDtoH" | "cuMemcpyDtoD" => "cuMemcpyHtoD".into(),
        "cuMemcpyAtoD" => "cuMemcpyDtoA".into(),
        "cuMemcpyAtoH" => "cuMemcpyHtoA".into(),
        _ => call.replace("Set", "Get"),
    }
}

#[test]
fn each_of_the_284_calls_has_one_row() {
    in_project(|project| {
        let listed = Vec::from_iter(rows(project).into_iter().map(|row| row.call));
        let wanted = Vec::from_iter(inventory().into_iter().map(|(call, _)| call));
        assert_eq!(wanted.len(), 284);
        assert_eq!(listed, wanted);
    });
}

#[test]
fn each_row_has_the_version_of_its_call() {
    in_project(|project| {
        let pairs = rows(project).into_iter().zip(inventory());
        check_all(pairs, |(row, (call, appeared))| {
            let later = LATER.iter().find(|later| later.0 == call);
            let wanted = later.map_or(appeared.max(Version::new(11, 0)), |later| later.1);
            ensure!(row.version == wanted, "{call} needs CUDA {wanted}");
            let can_have_run = row.run_on == "GPU" && wanted <= Version::new(13, 0);
            ensure!(
                can_have_run || row.run_on == "simulator",
                "{call} has not run on {:?}",
                row.run_on
            );
            Ok(())
        });
    });
}

#[test]
fn of_the_memory_calls_only_variants_and_pairs_share_an_example() {
    in_project(|project| {
        let rows = rows(project);
        let of_memory = rows.iter().filter(|row| !serves_a_job(&row.call));
        check_all(of_memory, |row| {
            let first = rows.iter().find(|other| other.example == row.example);
            let (call, first) = (&row.call, &first.unwrap().call);
            ensure!(
                family(call) == family(first),
                "{call} and {first} need an example each"
            );
            Ok(())
        });
    });
}
