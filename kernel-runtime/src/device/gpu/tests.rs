//! What only a GPU can do wrong. These need an adapter: run them with `--include-ignored`.

use super::pipelines::{Recipe, Signature};
use super::*;
use crate::device::Engine;
use crate::device::tests::{Sketch, add};
use crate::{Backend, DType, Device, ErrorKind, Tensor};

fn gpu(device: &Device) -> &Gpu {
    let Engine::Gpu(gpu) = &device.0.engine else { panic!("{device:?} is not a GPU") };
    gpu
}

fn compile(device: &Device, source: String) -> Result<Arc<Pipeline>> {
    let signature = Signature { buffers: 0, written: 0 };
    let recipe = Recipe { source, signature, immediate_bytes: 0, may_loop_forever: false, multiplies_fragments: false };
    gpu(device).pipelines.get(&gpu(device).context, recipe)
}

#[test]
#[ignore = "needs a GPU adapter"]
fn pipelines_are_shared_and_a_failed_compile_does_no_harm() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let source = wgsl::print(&Sketch::new("nothing", 0, 1).0, &crate::Target::portable()).unwrap().source;
    let error = compile(&device, format!("{source} misplaced_word")).err().unwrap();
    assert!(error.kind() == ErrorKind::Kernel && error.reason().contains("misplaced_word"), "{error}");

    let pipeline = compile(&device, source.clone())?;
    assert!(Arc::ptr_eq(&pipeline, &compile(&device, source)?));
    assert_eq!(Arc::strong_count(&pipeline), 1);
    gpu(&device).launch(&pipeline, &[], &[0], [1; 3], 0.0)?;
    device.synchronize()
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_buffer_bound_for_reading_and_for_writing_is_refused_at_once() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let (program, x) = (device.compile(&Sketch::add(2), None)?, Tensor::zeros(&device, &[1], DType::U32)?);
    let error = device.dispatch(&program, &[Binding::Storage(x.storage(), 0); 2], &[0, 1], [1; 3], 0.0).unwrap_err();
    assert_eq!((error.kind(), x.to_vec::<u32>()?), (ErrorKind::Kernel, vec![0]));
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn eviction_frees_a_buffer_that_a_queued_launch_and_a_bind_group_hold() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let allocated = || gpu(&device).context.device.generate_allocator_report().unwrap().total_allocated_bytes;
    let large = Tensor::empty(&device, &[LARGE_RELEASE as usize / 4], DType::U32)?;
    let _sum = add(&device.compile(&Sketch::add(2), None)?, &large, &[0, 1])?;
    drop(large);
    assert!(allocated() > LARGE_RELEASE);
    gpu(&device).release(device.0.pool.lock().drain())?;
    assert!(allocated() < LARGE_RELEASE / 8);
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn transfers_of_every_size_reuse_their_staging_buffers() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let offsets = || {
        let report = gpu(&device).context.device.generate_allocator_report().unwrap();
        report
            .allocations
            .iter()
            .map(|allocation| (allocation.offset, allocation.size))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let bytes: Vec<u8> = (0..(17 << 20) + 3).map(|at: u32| (at % 251) as u8).collect();
    let round_trips = || {
        for len in [1, 16 << 10, (16 << 10) + 1, (64 << 10) + 1, (8 << 20) + 1, bytes.len()] {
            let x = Tensor::from_slice(&device, &bytes[..len], &[len])?;
            assert!(
                x.to_vec::<u8>()? == bytes[..len] && x.narrow(0, 1, len - 1)?.to_vec::<u8>()? == bytes[1..len],
                "{len}"
            );
        }
        device.synchronize()
    };
    round_trips()?;
    let first = offsets();
    round_trips()?;
    assert_eq!(offsets(), first);
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_lost_device_and_an_uncaptured_error_fail_every_later_call() -> Result<()> {
    let lose = |device: &wgpu::Device| device.destroy();
    let misuse = |device: &wgpu::Device| {
        let usage = BufferUsages::empty();
        drop(device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false }));
    };
    for harm in [lose, misuse] {
        let device = Device::open(Backend::Gpu, false)?;
        let (program, x) = (device.compile(&Sketch::add(2), None)?, Tensor::zeros(&device, &[1], DType::U32)?);
        harm(&gpu(&device).context.device);
        let errors = [
            x.to_vec::<u32>().err(),
            add(&program, &x, &[0, 1]).err(),
            device.compile(&Sketch::add(3), None).err(),
            Tensor::zeros(&device, &[1000], DType::F32).err(),
            device.synchronize().err(),
        ];
        assert_eq!(errors.map(|error| error.map(|error| error.kind())), [Some(ErrorKind::Device); 5]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_launch_that_would_overfill_a_submission_starts_the_next() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let source = wgsl::print(&Sketch::new("nothing", 0, 1).0, &crate::Target::portable()).unwrap().source;
    let (pipeline, gpu) = (compile(&device, source)?, gpu(&device));
    let submissions = [0.4, 0.4, 0.4, 0.5, 3.0, 0.1].map(|load| {
        gpu.launch(&pipeline, &[], &[0], [1; 3], load).unwrap();
        gpu.queue.lock().in_flight.len()
    });
    assert_eq!(submissions, [0, 0, 1, 1, 2, 3]);
    device.synchronize()
}

/// Runs itself in child processes, which exit at different points of the driver's work.
#[test]
#[ignore = "needs a GPU adapter"]
fn the_process_exits_cleanly_with_work_in_flight() -> Result<()> {
    const DELAY: &str = "TILEWRIGHT_TEST_EXIT_AFTER_MS";
    if let Ok(delay) = std::env::var(DELAY) {
        let device = Device::open(Backend::Gpu, false)?;
        let programs: Vec<_> =
            (2..30).map(|words| (words, device.compile(&Sketch::add(words), None).unwrap())).collect();
        let mut x = Tensor::zeros(&device, &[1], DType::U32)?;
        for (words, program) in &programs {
            x = add(program, &x, &vec![0; *words as usize])?;
        }
        std::thread::sleep(std::time::Duration::from_millis(delay.parse().unwrap()));
        // Like a return from `main` with a tensor in a static, this drops nothing.
        std::process::exit(42);
    }
    for delay in (0..40).step_by(5) {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--ignored", "the_process_exits_cleanly"]);
        let output = child.env(DELAY, delay.to_string()).env("MESA_SHADER_CACHE_DISABLE", "true").output().unwrap();
        assert_eq!(output.status.code(), Some(42), "{output:?}");
    }
    Ok(())
}
