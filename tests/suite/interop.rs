//! Devices and buffers that are shared with a wgpu program. Most need an adapter: run them with `--include-ignored`.

#[path = "../../examples/wgpu_program.rs"]
mod example;

use crate::support::{assert_fails, checker};
use pollster::block_on;
use std::sync::{Arc, LazyLock, Mutex};
use tilewright::{Backend, ErrorKind, Result, prelude::*, wgpu};
use wgpu::BufferUsages;

static ADAPTER: LazyLock<wgpu::Adapter> = LazyLock::new(|| {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    block_on(instance.request_adapter(&Default::default())).unwrap()
});

const READABLE: BufferUsages = BufferUsages::STORAGE.union(BufferUsages::COPY_SRC);

#[kernel]
fn increment(x: &View<u32>, out: &mut View<u32>) {
    if global_id() < out.len() {
        out[global_id()] = x[global_id()] + 1;
    }
}

fn program_device(descriptor: &wgpu::DeviceDescriptor<'_>) -> Result<Device> {
    let (device, queue) = block_on(ADAPTER.request_device(descriptor)).unwrap();
    Device::from_wgpu(&ADAPTER, &device, &queue)
}

fn buffer(device: &Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    device.as_wgpu().unwrap().0.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

fn wrap(device: &Device, buffer: &wgpu::Buffer, offset: usize, len: usize) -> Result<Tensor> {
    Tensor::from_wgpu(device, buffer, TensorSpec::strided(DType::U32, &[len], &[1], offset))
}

#[test]
fn the_interpreter_has_nothing_to_share() -> Result<()> {
    let device = checker();
    assert!(device.as_wgpu().is_none());
    assert_fails(Tensor::zeros(&device, &[4], DType::U32)?.to_wgpu(), ErrorKind::Unsupported, "interpreter");
    device.flush()
}

#[test]
#[ignore = "needs a GPU adapter"]
fn the_example_is_right() {
    example::main().unwrap();
}

#[test]
#[ignore = "needs a GPU adapter"]
fn kernels_keep_to_what_the_program_requested() -> Result<()> {
    let plain = program_device(&Default::default())?;
    assert!(!plain.target().f16 && plain.target().subgroups.is_none() && plain.target().immediate_bytes == 0);
    assert_eq!(plain.target().workgroup_bytes, Target::portable().workgroup_bytes);

    let full = program_device(&Device::wgpu_descriptor(&ADAPTER, wgpu::ExperimentalFeatures::disabled()))?;
    let mut adapter = Device::adapters().into_iter().find(|adapter| adapter.name == full.name()).unwrap();
    adapter.target.fragments = None;
    // Only an open device can find this out.
    adapter.target.rounds_to_f16 = full.target().rounds_to_f16;
    adapter.target.fragments.iter_mut().zip(full.target().fragments).for_each(|(own, open)| own.spread = open.spread);
    assert_eq!(*full.target(), adapter.target);

    let required_limits = wgpu::Limits::downlevel_webgl2_defaults();
    let graphics_only = program_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() });
    assert_fails(graphics_only, ErrorKind::InvalidArgument, "limits for compute");
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn tensors_over_one_buffer_share_their_storage() -> Result<()> {
    let device = program_device(&Default::default())?;
    let buffer = buffer(&device, 16, READABLE);
    let (first, second) = (wrap(&device, &buffer, 0, 2)?, wrap(&device, &buffer, 2, 2)?);
    assert!(first.shares_storage(&second) && first.to_wgpu()? == buffer);
    increment::launch(Grid::covering(2), &first, &second)?;
    assert_eq!(wrap(&device, &buffer, 1, 3)?.to_vec::<u32>()?, [0, 1, 1]);

    let as_floats = || Tensor::from_wgpu(&device, &buffer, TensorSpec::new(DType::F32, &[4]));
    assert_fails(as_floats(), ErrorKind::InvalidArgument, "a tensor of u32 has this buffer");
    drop((first, second));
    assert_eq!(as_floats()?.to_vec::<f32>()?[2].to_bits(), 1);

    let own = Tensor::zeros(&device, &[4], DType::U32)?;
    assert!(wrap(&device, &own.to_wgpu()?, 0, 4)?.shares_storage(&own));
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_shared_buffer_is_never_recycled() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let handed_back = Tensor::from_slice(&device, &[7_u32; 128], &[128])?.to_wgpu()?;
    let wrapped = buffer(&device, handed_back.size(), handed_back.usage());
    increment::launch(Grid::covering(128), &wrap(&device, &handed_back, 0, 128)?, &wrap(&device, &wrapped, 0, 128)?)?;

    let _others = [Tensor::zeros(&device, &[128], DType::U32)?, Tensor::zeros(&device, &[128], DType::U32)?];
    assert_eq!(wrap(&device, &handed_back, 0, 128)?.to_vec::<u32>()?, [7; 128]);
    assert_eq!(wrap(&device, &wrapped, 0, 128)?.to_vec::<u32>()?, [8; 128]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_dropped_tensor_lets_go_of_the_programs_buffer() -> Result<()> {
    let (device, bytes) = (program_device(&Default::default())?, 16 << 20);
    let allocated = || device.as_wgpu().unwrap().0.generate_allocator_report().unwrap().total_allocated_bytes;
    let x = wrap(&device, &buffer(&device, bytes, READABLE), 0, 4)?;
    increment::launch(Grid::covering(4), &x, &x)?;
    assert!(allocated() > bytes);
    drop(x);
    device.synchronize()?;
    assert!(allocated() < bytes);
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_bad_buffer_is_refused_and_spoils_nothing() -> Result<()> {
    let (device, other) = (program_device(&Default::default())?, program_device(&Default::default())?);
    let destroyed = buffer(&device, 16, READABLE);
    destroyed.destroy();
    let cases = [
        (buffer(&device, 16, BufferUsages::VERTEX), 0, "STORAGE"),
        (buffer(&device, 20, READABLE), 0, "multiple of 16"),
        (buffer(&device, 0, READABLE), 0, "multiple of 16"),
        (buffer(&device, 16, READABLE), 1, "needs 5 elements"),
        (buffer(&device, 16, READABLE), usize::MAX, "offset"),
        (buffer(&other, 16, READABLE), 0, "cannot be bound"),
        (destroyed, 0, "cannot be bound"),
    ];
    for (buffer, offset, cause) in cases {
        assert_fails(wrap(&device, &buffer, offset, 4), ErrorKind::InvalidArgument, cause);
    }
    let unreadable = wrap(&device, &buffer(&device, 16, BufferUsages::STORAGE), 0, 4)?;
    assert_fails(unreadable.to_vec::<u32>(), ErrorKind::InvalidArgument, "COPY_SRC");

    let out = Tensor::empty(&device, &[4], DType::U32)?;
    increment::launch(Grid::covering(4), &unreadable, &out)?;
    assert_eq!(out.to_vec::<u32>()?, [1; 4]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn the_programs_errors_and_the_runtimes_stay_apart() -> Result<()> {
    for destroys_before_launch in [false, true] {
        let (gpu, queue) = block_on(ADAPTER.request_device(&Default::default())).unwrap();
        let errors = Arc::new(Mutex::new(0));
        let counter = errors.clone();
        gpu.on_uncaptured_error(Arc::new(move |_| *counter.lock().unwrap() += 1));
        let device = Device::from_wgpu(&ADAPTER, &gpu, &queue)?;
        buffer(&device, 16, BufferUsages::empty());
        assert_eq!((*errors.lock().unwrap(), device.synchronize()), (1, Ok(())));

        let buffer = buffer(&device, 16, READABLE);
        let x = wrap(&device, &buffer, 0, 4)?;
        if destroys_before_launch {
            buffer.destroy();
        }
        let launch = increment::launch(Grid::covering(4), &x, &x);
        buffer.destroy();
        assert_fails(launch.and_then(|()| device.flush()), ErrorKind::Device, "destroyed");
        assert_eq!(*errors.lock().unwrap(), 1);
    }
    Ok(())
}
