//! Each function compiles as it is. With `--cfg misuse` it gains the marked statement, and must then
//! fail with the error that the mark names, and no other.
#![allow(unused, clippy::all)]

use cudamem::allocator::{FullContext, ManagedVec};
use cudamem::launch::{Arg, Kernel, Shape};
use cudamem::memory::array::{Array, MipmappedArray};
use cudamem::memory::copy::Batch;
use cudamem::memory::graph::{Executable, Graph, Work};
use cudamem::memory::pinned::{self, Registration};
use cudamem::memory::stream_ops::{self, Flag};
use cudamem::memory::texture::Surface;
use cudamem::memory::virtual_memory::{GrowableBuffer, Mapping, PhysicalMemory, Reservation};
use cudamem::memory::{self, Allocator, Block, Buffer, Managed, Pinned, View, ViewMut};
use cudamem::memory::{async_ops, device, ipc, managed, pool::Pool};
use cudamem::transfer::Transfer;
use cudamem::{Context, Device, Pending, Result, Stream};

type Host = Buffer<u8, Pinned>;

/// The value is still in use here.
fn keep<T>(_: T) -> Result<()> {
    Ok(())
}

// Slices on loan to the host.

fn gpu_writes_under_a_shared_slice(stream: &Stream, mut host: Host) -> Result<()> {
    let slice = host.read()?;
    #[cfg(misuse)] // E0502
    stream.fill(&mut host, 0)?;
    keep(slice)
}

fn gpu_reads_under_a_mutable_slice(stream: &Stream, mut host: Host, to: ViewMut<u8>) -> Result<()> {
    let slice = host.write()?;
    #[cfg(misuse)] // E0502
    stream.copy(to, &host)?;
    keep(slice)
}

fn two_mutable_slices(mut host: Host) -> Result<()> {
    let slice = host.write()?;
    #[cfg(misuse)] // E0499
    host.try_write()?;
    keep(slice)
}

fn free_under_a_slice(stream: &Stream, host: Host) -> Result<()> {
    let slice = host.read()?;
    #[cfg(misuse)] // E0505
    async_ops::free(host, stream)?;
    keep(slice)
}

fn unregister_under_a_slice(registration: Registration<u8>) -> Result<()> {
    let slice = registration.read()?;
    #[cfg(misuse)] // E0505
    registration.into_vec()?;
    keep(slice)
}

fn unmap_under_a_slice(mapping: Mapping<u8, Pinned>) -> Result<()> {
    let slice = mapping.read()?;
    #[cfg(misuse)] // E0505
    mapping.unmap()?;
    keep(slice)
}

fn shrink_under_a_slice(mut buffer: GrowableBuffer<u8, Pinned>) -> Result<()> {
    let slice = buffer.read()?;
    #[cfg(misuse)] // E0502
    buffer.truncate(0)?;
    keep(slice)
}

fn attach_under_a_slice(stream: &Stream, mut buffer: Buffer<u8, Managed>) -> Result<()> {
    let slice = buffer.read()?;
    #[cfg(misuse)] // E0502
    managed::attach(&mut buffer, managed::Attachment::Global, stream)?;
    keep(slice)
}

fn discard_under_a_slice(stream: &Stream, mut buffer: Buffer<u8, Managed>) -> Result<()> {
    let slice = buffer.read()?;
    #[cfg(misuse)] // E0502
    managed::discard_and_prefetch(&mut buffer, &stream.device(), stream)?;
    keep(slice)
}

fn export_under_a_slice(pool: &Pool<Pinned>, mut host: Host) -> Result<()> {
    let slice = host.read()?;
    #[cfg(misuse)] // E0502
    pool.export_pointer(&mut host)?;
    keep(slice)
}

fn slice_without_a_wait(host: Host) {
    #[cfg(misuse)] // E0608
    let _ = host[0];
}

fn slice_of_device_memory(buffer: Buffer<u8>) {
    #[cfg(misuse)] // E0599
    let _ = buffer.read();
}

fn slice_of_another_processes_memory(imported: ipc::Imported<u8, Pinned>) {
    #[cfg(misuse)] // E0599
    let _ = imported.read();
}

fn gpu_writes_the_source_of_its_upload(stream: &Stream, mut host: Host) -> Result<()> {
    let slice = host.read()?;
    #[cfg(misuse)] // E0502
    stream.upload(&mut host, slice)?;
    Ok(())
}

// Views.

fn write_through_a_shared_borrow(stream: &Stream, buffer: &Buffer<u8>) {
    #[cfg(misuse)] // E0277
    let _ = stream.fill(buffer, 0);
}

fn write_through_a_shared_view(stream: &Stream, view: View<u8>) {
    #[cfg(misuse)] // E0277
    let _ = stream.fill(view, 0);
}

fn copy_onto_itself(stream: &Stream, mut buffer: Buffer<u8>) {
    #[cfg(misuse)] // E0502
    let _ = stream.copy(buffer.slice_mut(1..3), buffer.slice(..2));
}

fn copy_between_element_types(stream: &Stream, to: ViewMut<u32>, from: View<u8>) {
    #[cfg(misuse)] // E0277
    let _ = stream.copy::<u32, _, _>(to, from);
}

fn use_a_mutable_view_twice(view: ViewMut<u8>) -> Result<()> {
    let parts = view.split_at(1);
    #[cfg(misuse)] // E0382
    keep(view)?;
    keep(parts)
}

fn clone_a_mutable_view(view: ViewMut<u8>) {
    #[cfg(misuse)] // E0599
    let _ = view.clone();
}

fn clone_mutable_chunks(view: ViewMut<u8>) -> Result<()> {
    let chunks = view.chunks(1)?;
    #[cfg(misuse)] // E0599
    let _ = chunks.clone();
    keep(chunks)
}

fn use_a_view_under_its_reborrow(mut view: ViewMut<u8>) -> Result<()> {
    let reborrowed = view.reborrow();
    #[cfg(misuse)] // E0502
    view.as_view();
    keep(reborrowed)
}

fn two_windows_of_mutable_rows(rows: memory::PitchedViewMut<u8>) -> Result<()> {
    let left = rows.window(..1, ..)?;
    #[cfg(misuse)] // E0382
    rows.window(1.., ..)?;
    keep(left)
}

fn two_layers_of_a_mutable_volume(volume: memory::VolumeViewMut<u8>) -> Result<()> {
    let first = volume.layer(0);
    #[cfg(misuse)] // E0382
    volume.layer(0);
    keep(first)
}

fn view_outlives_its_buffer(buffer: Buffer<u8>) -> Result<()> {
    let view = buffer.view();
    #[cfg(misuse)] // E0505
    drop(buffer);
    keep(view)
}

fn use_after_free(stream: &Stream, buffer: Buffer<u8>) -> Result<()> {
    buffer.free()?;
    #[cfg(misuse)] // E0382
    stream.to_vec(&buffer)?;
    Ok(())
}

fn grow_a_vector_under_its_view(mut vector: ManagedVec<u8>) -> Result<()> {
    let view = vector.view();
    #[cfg(misuse)] // E0502
    vector.push(0)?;
    keep(view)
}

fn copy_an_array_onto_itself(stream: &Stream, mut array: Array<u8>) {
    #[cfg(misuse)] // E0502
    let _ = stream.copy_2d(&mut array, &array);
}

fn one_level_twice(mut array: MipmappedArray<u8>) -> Result<()> {
    let level = array.level_mut(0)?;
    #[cfg(misuse)] // E0502
    array.level(0)?;
    keep(level)
}

// Elements and kinds.

fn elements_with_invalid_values(gpu: &Device) {
    #[cfg(misuse)] // E0277
    let _ = device::alloc::<bool>(gpu, 1);
}

fn cast_to_references(view: View<u64>) {
    #[cfg(misuse)] // E0277
    let _ = view.cast::<&'static u8>();
}

fn a_kind_of_ones_own() {
    struct Mine;
    #[cfg(misuse)] // E0277
    impl memory::Kind for Mine {}
}

fn pinned_buffer_from_a_device_pool(stream: &Stream, pool: Pool) {
    #[cfg(misuse)] // E0277
    let _ = Host::new_in(pool, stream, 1);
}

fn prefetch_device_memory(gpu: &Device, stream: &Stream, view: View<u8>) {
    #[cfg(misuse)] // E0277
    let _ = managed::prefetch(view, gpu, stream);
}

fn write_a_flag_as_ordinary_memory(stream: &Stream, flag: &Flag<u32>) {
    #[cfg(misuse)] // E0277
    let _ = stream.fill(flag.view(), 0);
}

fn host_buffer_from_a_device_context(context: FullContext) {
    let narrowed = context.device();
    #[cfg(misuse)] // E0599
    let _ = narrowed.host_buffer::<u8>(1);
}

// Work that is being put together.

fn free_before_the_stamp(stream: &Stream, buffer: Buffer<u8>) -> Result<()> {
    let view = buffer.view();
    stream.enqueue(|q| {
        q.read(view)?;
        #[cfg(misuse)] // E0505
        drop(buffer);
        Ok(())
    })
}

fn pointer_to_a_buffer_that_ends_before_the_stamp(stream: &Stream) -> Result<()> {
    stream.enqueue(|q| {
        let buffer = device::alloc::<u8>(stream, 1)?;
        #[cfg(misuse)] // E0597
        q.read(&buffer)?;
        Ok(())
    })
}

fn slice_before_the_stamp(stream: &Stream, mut view: ViewMut<u8, Pinned>) -> Result<()> {
    stream.enqueue(|q| {
        q.write(view)?;
        #[cfg(misuse)] // E0382
        view.write()?;
        Ok(())
    })
}

fn queue_outlives_its_closure(stream: &Stream) -> Result<()> {
    let mut escaped = None::<&mut cudamem::Enqueue>;
    stream.enqueue(|q| {
        #[cfg(misuse)] // E0521
        escaped.replace(q);
        Ok(())
    })
}

fn one_buffer_as_two_arguments(mut buffer: Buffer<u8>) -> Result<()> {
    let written = Arg::write(&mut buffer);
    #[cfg(misuse)] // E0502
    Arg::read(&buffer);
    keep(written)
}

fn one_surface_as_two_arguments(mut surface: Surface) -> Result<()> {
    let written = Arg::write_surface(&mut surface);
    #[cfg(misuse)] // E0502
    Arg::read_surface(&surface);
    keep(written)
}

fn dependent_copies_in_a_batch(mut first: Buffer<u8>, mut second: Buffer<u8>) -> Result<()> {
    let mut batch = Batch::new();
    batch.push(&mut first, &[1])?;
    #[cfg(misuse)] // E0502
    batch.push(&mut second, &first)?;
    keep(batch)
}

fn batch_outlives_its_slice(to: ViewMut<u8>, values: Vec<u8>) -> Result<()> {
    let mut batch = Batch::new();
    batch.push(to, &values)?;
    #[cfg(misuse)] // E0505
    drop(values);
    keep(batch)
}

fn batch_outlives_its_flag(flag: Flag<u32>) -> Result<()> {
    let mut batch = stream_ops::Batch::new();
    batch.write(&flag, 1);
    #[cfg(misuse)] // E0505
    drop(flag);
    keep(batch)
}

fn graph_work_outlives_its_buffer(graph: &mut Graph, mut buffer: Buffer<u8>) -> Result<()> {
    let work = Work::fill(&mut buffer, 0)?;
    #[cfg(misuse)] // E0505
    drop(buffer);
    keep(graph.add(&[], work))
}

fn gather_into_one_slice_twice(
    transfer: &Transfer,
    stream: &Stream,
    from: View<u8>,
    to: &mut [u8],
) {
    #[cfg(misuse)] // E0499
    let _ = transfer.gather(stream, [(0, &mut *to), (1, &mut *to)], from);
}

// Scopes and threads.

fn view_outlives_its_registration(gpu: &Device, values: &mut [u8]) -> Result<()> {
    let mut escaped = None::<ViewMut<u8, Pinned>>;
    pinned::register_scoped(gpu, values, Default::default(), |view| {
        #[cfg(misuse)] // E0521
        escaped.replace(view);
        Ok(())
    })
}

fn touch_a_slice_while_it_is_registered(gpu: &Device, values: &mut [u8]) -> Result<()> {
    pinned::register_scoped(gpu, values, Default::default(), |_| {
        #[cfg(misuse)] // E0502
        values.first();
        Ok(())
    })
}

fn stream_outlives_its_capture(stream: &Stream) -> Result<Graph> {
    let mut escaped = None::<&Stream>;
    stream.capture(|captured| {
        #[cfg(misuse)] // E0521
        escaped.replace(captured);
        Ok(())
    })
}

fn host_function_borrows(stream: &Stream, values: Vec<u8>) {
    #[cfg(misuse)] // E0373
    let _ = stream.host_function(|| drop(values.len()));
}

fn host_function_is_not_send(stream: &Stream, shared: std::rc::Rc<u8>) {
    #[cfg(misuse)] // E0277
    let _ = stream.host_function(move || drop(shared));
}

fn per_thread_stream_changes_threads(context: &Context) -> Result<()> {
    let stream = context.per_thread_stream()?;
    #[cfg(misuse)] // E0277
    std::thread::spawn(move || drop(stream));
    Ok(())
}

fn destroy_a_borrowed_stream(context: &Context) -> Result<()> {
    let stream = context.legacy_stream()?;
    #[cfg(misuse)] // E0507
    stream.destroy()?;
    Ok(())
}

fn allocator_outlived_by_its_buffer(stream: &Stream, pool: Pool) {
    #[cfg(misuse)] // E0597
    let _ = Buffer::<u8>::new_in(&pool, stream, 1);
}

// What the types cannot check needs `unsafe`.

fn launch_a_kernel(stream: &Stream, kernel: &Kernel, shape: Shape) {
    #[cfg(misuse)] // E0133
    let _ = stream.launch(kernel, shape, &[]);
}

fn launch_a_graph(stream: &Stream, executable: &Executable) {
    #[cfg(misuse)] // E0133
    let _ = executable.launch(stream);
}

fn skip_the_record(view: ViewMut<u8>) {
    #[cfg(misuse)] // E0133
    let _ = view.untracked();
}

fn write_a_shared_view(view: View<u8>) {
    #[cfg(misuse)] // E0133
    let _ = view.assume_mut();
}

fn map_memory_twice(addresses: &Reservation, memory: &PhysicalMemory) {
    #[cfg(misuse)] // E0133
    let _: Result<Mapping> = addresses.map_alias(0, memory);
}

fn own_a_made_up_block(pool: Pool) {
    #[cfg(misuse)] // E0133
    let _ = Buffer::<u8>::from_raw(pool, Block::new(256, 1), 1);
}

fn free_a_made_up_block(pool: Pool) {
    #[cfg(misuse)] // E0133
    let _ = pool.deallocate(Block::new(256, 1), Pending::new());
}
