//! Hosts that are not like a developer's: containers, little pinned memory, and direct I/O.

use crate::rig::*;
use crate::support::*;
use cudamem::ErrorKind;
use cudamem::sim::Profile;
use cudamem::transfer::{Transfer, TransferOptions};

#[test]
fn where_little_can_be_pinned_a_transfer_manages_with_less_or_names_the_option() {
    for most in [16 * MIB, MIB] {
        let profile = Profile::default().host_memory(most);
        simulated(profile.without_function("cuMemHostRegister"), |gpu, _| {
            let (stream, bytes) = (gpu.stream(), noise(3 * MIB, 1));
            let transfer =
                Transfer::with_options(&gpu.device, &TransferOptions::new().direct_below(0))?;
            assert!((1..=most).contains(&transfer.staging_bytes()));
            let mut to = blank(&stream, bytes.len())?;
            transfer.upload(&stream, &mut to, &bytes)?;
            assert_same(&transfer.to_vec(&stream, &to)?, &bytes);
            let explicit = Transfer::with_options(
                &gpu.device,
                &TransferOptions::new().staging_bytes(2 * most),
            );
            assert!(
                fails(ErrorKind::OutOfMemory, explicit)
                    .to_string()
                    .contains("staging_bytes")
            );
            Ok(())
        });
    }
}

#[test]
fn the_kernel_is_loaded_by_the_first_scatter_and_only_then() {
    simulated(Profile::default(), |gpu, simulator| {
        simulator.clear_calls();
        let (stream, transfer) = (gpu.stream(), small(gpu)?);
        let (mut to, loads) = (blank(&stream, 64)?, || {
            simulator.call_count("cuModuleLoadDataEx")
        });
        transfer.upload(&stream, &mut to, &[1; 64])?;
        assert_eq!(loads(), 0);
        (0..2)
            .try_for_each(|_| transfer.scatter(&stream, &mut to, [(0, &[2][..]), (8, &[3][..])]))?;
        assert_eq!((loads(), stream.get(&to, 8)?), (1, 3));
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_opened_for_direct_io_is_read_at_any_offset_and_length() {
    use std::os::{fd::AsRawFd, unix::fs::OpenOptionsExt};
    on_gpu(|gpu| {
        let (stream, bytes) = (gpu.stream(), noise(5 * MIB + 777, 3));
        let plain = file_with(&bytes);
        let mut options = std::fs::File::options();
        let direct = options.read(true).custom_flags(libc::O_DIRECT);
        let Ok(direct) = direct.open(format!("/proc/self/fd/{}", plain.as_raw_fd())) else {
            skip("this file system has no O_DIRECT");
            return Ok(());
        };
        for transfer in [small(gpu)?, Transfer::new(&gpu.device)?] {
            for (offset, len) in [
                (0, 4 * MIB),
                (0, MIB + 32),
                (1152, 3 * MIB),
                (4095, 2),
                (4096, bytes.len() - 4096),
                (bytes.len() - 1, 1),
            ] {
                let mut to = blank(&stream, len)?;
                transfer.upload_file(&stream, &mut to, &direct, offset as u64, drop)?;
                assert_same(&stream.to_vec(&to)?, &bytes[offset..offset + len]);
            }
        }
        Ok(())
    });
}

/// The limit is a mock: files on a tmpfs that only this test's thread sees.
#[test]
#[cfg(target_os = "linux")]
fn beyond_a_containers_limit_nothing_is_touched() {
    use cudamem::transfer::alloc_pinned;
    use std::ptr::null;
    in_own_process(|| {
        let (root, groups, tmpfs) = (c"/".as_ptr(), c"/sys/fs/cgroup".as_ptr(), c"tmpfs".as_ptr());
        // SAFETY: the strings are terminated, and the mounts change only the new namespace.
        let has_own_view = unsafe {
            libc::unshare(libc::CLONE_NEWNS) == 0
                && libc::mount(
                    null(),
                    root,
                    null(),
                    libc::MS_REC | libc::MS_PRIVATE,
                    null(),
                ) == 0
                && libc::mount(tmpfs, groups, tmpfs, 0, null()) == 0
        };
        if !has_own_view {
            return skip("it may not have mounts of its own");
        }
        std::fs::write("/sys/fs/cgroup/memory.max", (256 * MIB).to_string()).unwrap();
        std::fs::write("/sys/fs/cgroup/memory.current", (200 * MIB).to_string()).unwrap();
        simulated(Profile::default(), |gpu, _| {
            let before = process_bytes("VmRSS:");
            let error = fails(
                ErrorKind::OutOfMemory,
                alloc_pinned::<u8>(&gpu.device, 64 * MIB),
            );
            assert!(error.to_string().contains("container"), "{error}");
            assert!(process_bytes("VmRSS:") < before + 8 * MIB);
            alloc_pinned::<u8>(&gpu.device, 8 * MIB).map(drop)
        });
    });
}
