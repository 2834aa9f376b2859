//! Bandwidth against size: ours, and the driver's from pageable and from pinned memory.

use super::{GIB, KIB, MIB, Rig};
use crate::chart::Chart;
use crate::measure::{median, time};
use crate::{Bench, Result};
use cudamem::memory::pinned;
use cudamem::transfer::alloc_pinned;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    Upload,
    Download,
}

#[derive(Clone, Copy)]
enum Host {
    Pageable,
    /// From `cuMemHostAlloc`.
    Pinned,
    /// Registered huge pages.
    Huge,
}

/// A way to copy. The driver has two forms of each call, and either may be the faster.
#[derive(Clone, Copy)]
enum Path {
    Ours,
    Blocking(Host),
    Queued(Host),
}

const PATHS: [Path; 7] = [
    Path::Ours,
    Path::Blocking(Host::Pageable),
    Path::Queued(Host::Pageable),
    Path::Blocking(Host::Pinned),
    Path::Queued(Host::Pinned),
    Path::Blocking(Host::Huge),
    Path::Queued(Host::Huge),
];

/// The source's bytes in both sorts of pinned memory, cut to the size that is being measured.
struct Pinned<'a> {
    plain: &'a mut [u8],
    huge: &'a mut [u8],
}

/// Nanoseconds for one copy.
#[derive(Clone, Copy)]
struct Times {
    bytes: usize,
    ours: f64,
    pageable: f64,
    pinned: f64,
}

impl Times {
    /// GB/s: ours, pageable and pinned.
    fn rates(&self) -> [f64; 3] {
        [self.ours, self.pageable, self.pinned].map(|time| self.bytes as f64 / time)
    }
}

pub(super) fn run(bench: &mut Bench, rig: &mut Rig) -> Result {
    let mut plain = pinned::from_slice(&rig.stream, &rig.source)?;
    let mut huge = alloc_pinned::<u8>(&rig.stream, GIB)?;
    let (plain, huge) = (plain.write()?, huge.write()?);
    huge.copy_from_slice(plain);
    let sizes =
        || std::iter::successors(Some(4 * KIB), |&bytes| (bytes < GIB).then_some(bytes * 4));
    let mut series = |direction| -> Result<Vec<Times>> {
        sizes()
            .map(|bytes| {
                let (plain, huge) = (&mut plain[..bytes], &mut huge[..bytes]);
                measure(rig, &mut Pinned { plain, huge }, direction)
            })
            .collect()
    };
    let (up, down) = (series(Direction::Upload)?, series(Direction::Download)?);

    let at = |series: &[Times], bytes| {
        let found = series.iter().find(|times| times.bytes == bytes);
        found.copied().ok_or("that size was not measured")
    };
    let (up_1g, down_1g, up_64m) = (at(&up, GIB)?, at(&down, GIB)?, at(&up, 64 * MIB)?);
    let ratio = |times: &&Times| times.ours / times.pageable;
    let worst = (up.iter().chain(&down))
        .max_by(|a, b| ratio(a).total_cmp(&ratio(b)))
        .ok_or("nothing was measured")?;
    for (name, target, ours, baseline) in [
        ("upload_1g_vs_pinned", 1.15, up_1g.ours, up_1g.pinned),
        ("download_1g_vs_pinned", 1.15, down_1g.ours, down_1g.pinned),
        ("upload_64m_vs_pinned", 1.35, up_64m.ours, up_64m.pinned),
        (
            "transfer_worst_vs_pageable",
            1.10,
            worst.ours,
            worst.pageable,
        ),
    ] {
        (bench.report).figure(name, target, (ours / 1e3, baseline / 1e3), "µs");
    }
    for (direction, series) in [(Direction::Upload, &up), (Direction::Download, &down)] {
        for times in series {
            let [ours, pageable, pinned] = times.rates();
            bench.report.detail(format!(
                "{direction:?} of {} KiB: {ours:.3} GB/s; driver: {pageable:.3} pageable, {pinned:.3} pinned",
                times.bytes / KIB
            ));
        }
        let name = format!("transfer-{direction:?}.svg").to_lowercase();
        chart(direction, series).lines().save(&name)?;
    }
    Ok(())
}

fn chart(direction: Direction, series: &[Times]) -> Chart {
    let label = |times: &Times| match times.bytes {
        GIB.. => format!("{} GiB", times.bytes / GIB),
        MIB.. => format!("{} MiB", times.bytes / MIB),
        _ => format!("{} KiB", times.bytes / KIB),
    };
    let rates = |path: usize| series.iter().map(move |times| times.rates()[path]);
    let title = format!("{direction:?} bandwidth in GB/s against size; higher is better");
    Chart::new(&title, series.iter().map(label))
        .series("Transfer, with a Vec", rates(0))
        .series("the driver, with that Vec", rates(1))
        .series("the driver, with pinned memory", rates(2))
}

/// Times each path in turn, starting each round with another, on as many bytes as `pinned` has.
fn measure(rig: &mut Rig, pinned: &mut Pinned<'_>, direction: Direction) -> Result<Times> {
    let bytes = pinned.plain.len();
    let rounds = (GIB / bytes).clamp(7, 101);
    let repeats = (MIB / bytes).clamp(1, 20);
    let mut samples = PATHS.map(|_| Vec::new());
    for round in 0..=rounds {
        for turn in 0..PATHS.len() {
            let index = (round + turn) % PATHS.len();
            let sample = time(repeats, || copy(rig, pinned, direction, PATHS[index]))?;
            // The first round warms up.
            samples[index].extend((round > 0).then_some(sample));
        }
    }
    verify(rig, pinned, direction)?;
    let [ours, pageable, pageable_queued, pinned @ ..] = samples.map(median);
    Ok(Times {
        bytes,
        ours,
        pageable: pageable.min(pageable_queued),
        pinned: pinned.into_iter().fold(f64::INFINITY, f64::min),
    })
}

/// Copies, and waits until the bytes have arrived.
fn copy(rig: &mut Rig, pinned: &mut Pinned<'_>, direction: Direction, path: Path) -> Result {
    let Rig {
        bare,
        stream,
        transfer,
        on_device,
        source,
        target,
    } = rig;
    let bytes = pinned.plain.len();
    let queued = matches!(path, Path::Queued(_));
    let (Path::Blocking(host) | Path::Queued(host)) = path else {
        if direction == Direction::Download {
            return Ok(transfer.download(
                stream,
                &mut target[..bytes],
                on_device.slice(..bytes),
            )?);
        }
        transfer.upload(stream, on_device.slice_mut(..bytes), &source[..bytes])?;
        return Ok(stream.synchronize()?);
    };
    let host = match (host, direction) {
        (Host::Pinned, _) => pinned.plain.as_mut_ptr().cast(),
        (Host::Huge, _) => pinned.huge.as_mut_ptr().cast(),
        (Host::Pageable, Direction::Upload) => source.as_mut_ptr().cast(),
        (Host::Pageable, Direction::Download) => target.as_mut_ptr().cast(),
    };
    let address = on_device.as_raw();
    let raw = if queued {
        stream.as_raw()
    } else {
        std::ptr::null_mut()
    };
    // SAFETY: both sides have `bytes` bytes and are idle, and the copy is complete on return.
    unsafe {
        match (direction, queued) {
            (Direction::Upload, false) => bare.upload(address, host, bytes)?,
            (Direction::Upload, true) => bare.upload_async(address, host, bytes, raw)?,
            (Direction::Download, false) => return bare.download(host, address, bytes),
            (Direction::Download, true) => bare.download_async(host, address, bytes, raw)?,
        }
        bare.synchronize(raw)
    }
}

/// Checks that our path alone delivers the bytes.
fn verify(rig: &mut Rig, pinned: &mut Pinned<'_>, direction: Direction) -> Result {
    let bytes = pinned.plain.len();
    rig.target[..bytes].fill(1);
    if direction == Direction::Upload {
        rig.stream.fill(rig.on_device.slice_mut(..bytes), 0)?;
    }
    copy(rig, pinned, direction, Path::Ours)?;
    if direction == Direction::Upload {
        copy(rig, pinned, Direction::Download, PATHS[1])?;
    }
    if rig.target[..bytes] != rig.source[..bytes] {
        return Err(format!("{direction:?} of {bytes} bytes delivered wrong ones").into());
    }
    Ok(())
}
